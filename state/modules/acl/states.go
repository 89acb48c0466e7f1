package acl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

type placed struct {
	Name    string `arg:"name,required" doc:"The file or folder."`
	Recurse bool   `arg:"recurse" doc:"Also all that it holds."`
}

const settled = "Permissions are in the desired state"

// lists returns those that can have an entry of the kind, with numbers for names.
func (p placed) lists(ctx context.Context, env *function.Env, k kind) ([]list, error) {
	if !localfs.Exists(p.Name) {
		return nil, need.Missing(need.Path, p.Name, "%s does not exist", p.Name)
	}
	if k.inherited && !localfs.IsDir(p.Name) {
		return nil, fmt.Errorf("%s is no folder, so it has no default entries", p.Name)
	}
	lists, err := read(ctx, env, append(recursion(p.Recurse), "--numeric"), []string{p.Name})
	return slices.DeleteFunc(lists, func(l list) bool { return k.inherited && !localfs.IsDir(l.path) }), err
}

func resolve(env *function.Env, k kind, name string) (subject, error) {
	id, known := 0, false
	switch {
	case name == "":
		return subject{kind: k}, nil
	case k.tag == "user":
		id, known = localfs.UserID(env, name)
	case k.tag == "group":
		id, known = localfs.GroupID(env, name)
	default:
		return subject{}, fmt.Errorf("an entry of the type %s has no name", k.tag)
	}
	if !known {
		return subject{}, need.Missing(need.Kind(k.tag), name, "The %s %s does not exist", k.tag, name)
	}
	return subject{k, strconv.Itoa(id)}, nil
}

// grants reports whether the list gives the subject just these permissions.
func (l list) grants(s subject, perms string) bool {
	wanted := bits(perms)
	executable := func(e entry) bool { return strings.Contains(e.perms, "x") }
	if strings.Contains(perms, "X") && (slices.ContainsFunc(l.entries, executable) || localfs.IsDir(l.path)) {
		wanted |= 1
	}
	have, found := l.find(s)
	return found && bits(have) == wanted
}

// grant is the wish of present and list_present.
type grant struct {
	placed
	kind  kind
	names []string
	perms string
	// wipes removes every other entry, when there is work to do. exclusive makes another name of the kind such work.
	wipes, exclusive bool
}

func (g grant) plan(ctx context.Context, env *function.Env) (function.Plan, error) {
	lists, err := g.lists(ctx, env, g.kind)
	if err != nil {
		return function.Plan{}, err
	}
	var subjects []subject
	var options []string
	amiss, old := false, ""
	for _, name := range g.names {
		s, err := resolve(env, g.kind, name)
		if err := cmp.Or(checkParts(name, g.perms), err); err != nil {
			return function.Plan{}, err
		}
		subjects, options = append(subjects, s), append(options, "--modify="+s.String()+":"+cmp.Or(g.perms, "-"))
		amiss = amiss || slices.ContainsFunc(lists, func(l list) bool { return !l.grants(s, g.perms) })
		if len(lists) > 0 {
			old, _ = lists[0].find(s)
		}
	}
	stranger := func(e entry) bool { return e.kind == g.kind && e.name != "" && !slices.Contains(subjects, e.subject) }
	intruded := func(l list) bool { return slices.ContainsFunc(l.entries, stranger) }
	if !amiss && (!g.exclusive || !slices.ContainsFunc(lists, intruded)) {
		return function.Unchanged(settled), nil
	}
	if g.wipes {
		options = append([]string{"--remove-all"}, options...)
	}
	return g.pending(env, old, options), nil
}

func (g grant) pending(env *function.Env, old string, options []string) function.Plan {
	who := strings.Join(g.names, ", ")
	describe := func(perms string) *value.Dict {
		return value.NewDict("acl_name", who, "acl_type", g.kind.String(), "perms", perms)
	}
	changes := value.NewDict("new", describe(g.perms))
	would, did := "New permissions will be applied for "+who+": "+g.perms, "Applied new permissions for "+who
	if old != "" {
		changes.Set("old", describe(old))
		would = fmt.Sprintf("Updated permissions will be applied for %s: %s -> %s", who, old, g.perms)
		did = "Updated permissions for " + who
	}
	return function.Pending(would, changes, func(ctx context.Context) (function.Outcome, error) {
		if err := setfacl(ctx, env, g.Recurse, options, g.Name); err != nil {
			return function.Failed("Error updating permissions for %s: %v", who, err), nil
		}
		return function.Done(did, changes), nil
	})
}

type singleArgs struct {
	placed
	subjectArgs
	permitted
}

func planPresent(ctx context.Context, env *function.Env, a struct {
	singleArgs
	Force bool `arg:"force" doc:"When it changes, remove every other entry."`
}) (function.Plan, error) {
	return grant{placed: a.placed, kind: a.Kind, names: []string{a.Who}, perms: a.Perms, wipes: a.Force}.plan(ctx, env)
}

type listArgs struct {
	placed
	typed
	Names []string `arg:"acl_names" doc:"The users or the groups."`
}

func planListPresent(ctx context.Context, env *function.Env, a struct {
	listArgs
	permitted
	Force bool `arg:"force" doc:"Let no other user or group have an entry."`
}) (function.Plan, error) {
	return grant{a.placed, a.Kind, a.Names, a.Perms, a.Force, a.Force}.plan(ctx, env)
}

func planAbsent(ctx context.Context, env *function.Env, a singleArgs) (function.Plan, error) {
	return planListAbsent(ctx, env, listArgs{a.placed, a.typed, []string{a.Who}})
}

func planListAbsent(ctx context.Context, env *function.Env, a listArgs) (function.Plan, error) {
	lists, err := a.lists(ctx, env, a.Kind)
	if err != nil {
		return function.Plan{}, err
	}
	var names, options []string
	for _, name := range a.Names {
		if name == "" {
			return function.Refused("'acl_name' is needed: a file's own entries cannot be removed"), nil
		}
		s, unknown := resolve(env, a.Kind, name)
		has := func(l list) bool {
			_, found := l.find(s)
			return found
		}
		if unknown == nil && slices.ContainsFunc(lists, has) {
			names, options = append(names, name), append(options, "--remove="+s.String())
		}
	}
	if len(names) == 0 {
		return function.Unchanged(settled), nil
	}
	changes := value.NewDict("old", value.NewDict("acl_name", strings.Join(names, ", "), "acl_type", a.Kind.String()))
	return function.Pending("Removing permissions", changes, func(ctx context.Context) (function.Outcome, error) {
		if err := setfacl(ctx, env, a.Recurse, options, a.Name); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Removing permissions", changes), nil
	}), nil
}
