package selinux

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

func contextFunctions() []function.Function {
	return []function.Function{
		function.Query("fcontext_get_policy", "Describe the rule for a pattern of files, or return None.", getContext),
		function.Define("fcontext_add_policy", "Add or change such a rule.", addContext),
		function.Define("fcontext_delete_policy", "Remove such a rule.", deleteContext),
		function.Query("fcontext_policy_is_applied", "Say which files lack their contexts; empty if none.", unapplied),
		function.Define("fcontext_apply_policy", "Give files the contexts that the rules say.", applyContexts),
	}
}

// fileKinds returns semanage's words for each letter.
func fileKinds() map[string]string {
	return map[string]string{
		"a": "all files", "f": "regular file", "d": "directory", "c": "character device",
		"b": "block device", "s": "socket", "l": "symbolic link", "p": "named pipe",
	}
}

// contextRule gives the files that match a pattern a context.
type contextRule struct {
	pattern, kind          string
	user, role, typ, level string
}

func (r contextRule) describe() *value.Dict {
	return value.NewDict(
		"filespec", r.pattern, "filetype", r.kind,
		"sel_user", r.user, "sel_role", r.role, "sel_type", r.typ, "sel_level", r.level,
	)
}

type contextArgs struct {
	Pattern string `arg:"name,required" doc:"A regex for the files' paths."`
	Kind    string `arg:"filetype" doc:"Only files of this kind: a for all, or one of f, d, c, b, s, l and p."`
	Type    string `arg:"sel_type" doc:"The context's type."`
	User    string `arg:"sel_user" doc:"Its user."`
	Level   string `arg:"sel_level" doc:"Its range of levels."`
}

func (a contextArgs) agrees(r contextRule) bool {
	return cmp.Or(a.Type, r.typ) == r.typ && cmp.Or(a.User, r.user) == r.user && cmp.Or(a.Level, r.level) == r.level
}

// find returns the rule with the pattern and kind, whatever its context.
func (a contextArgs) find(ctx context.Context, env *function.Env) (*contextRule, error) {
	kind, known := fileKinds()[a.Kind]
	if !known && a.Kind != "" {
		return nil, fmt.Errorf("Invalid filetype given: %s", a.Kind)
	}
	listing, err := env.Proc.Output(ctx, "semanage", "fcontext", "--list")
	return ruleAmong(listing, a.Pattern, kind), err
}

// ruleAmong finds a rule in semanage's listing. The kind "" is any.
func ruleAmong(listing, pattern, kind string) (found *contextRule) {
	for line := range strings.Lines(listing) { // local rules come last, and win
		fields := strings.Fields(line)
		last := len(fields) - 1
		if last < 2 || fields[0] != pattern || fields[1] == "=" {
			continue
		}
		label := append(strings.SplitN(fields[last], ":", 4), "", "", "")
		if fields[last] == "<<None>>" {
			label = []string{"", "", "<<none>>", ""}
		}
		rule := contextRule{pattern, strings.Join(fields[1:last], " "), label[0], label[1], label[2], label[3]}
		if cmp.Or(kind, rule.kind) == rule.kind {
			found = &rule
		}
	}
	return found
}

func (a contextArgs) command(verb string) []string {
	argv := []string{"semanage", "fcontext", verb, "--ftype=" + cmp.Or(a.Kind, "a")}
	if verb != "--delete" {
		argv = slices.Concat(argv, option("--type", a.Type), option("--seuser", a.User), option("--range", a.Level))
	}
	return append(argv, "--", a.Pattern)
}

func getContext(ctx context.Context, env *function.Env, a contextArgs) (value.Value, error) {
	rule, err := a.find(ctx, env)
	if rule == nil || !a.agrees(*rule) {
		return nil, err
	}
	return rule.describe(), err
}

// verbFor is semanage's for making a rule, which differs if there is one already.
func verbFor(exists bool) string {
	if exists {
		return "--modify"
	}
	return "--add"
}

func addContext(ctx context.Context, env *function.Env, a contextArgs) (function.Result, error) {
	a.Kind = cmp.Or(a.Kind, "a")
	rule, err := a.find(ctx, env)
	if err != nil {
		return function.Result{}, err
	}
	return ran(run(ctx, env, a.command(verbFor(rule != nil))...))
}

func deleteContext(ctx context.Context, env *function.Env, a contextArgs) (function.Result, error) {
	return ran(run(ctx, env, a.command("--delete")...))
}

func planContext(ctx context.Context, env *function.Env, a contextArgs) (function.Plan, error) {
	if a.Type == "" {
		return function.Refused("'sel_type' must be set"), nil
	}
	a.Kind = cmp.Or(a.Kind, "a")
	kind, subject := fileKinds()[a.Kind], `SELinux policy for "`+a.Pattern+`"`
	rule, err := a.find(ctx, env)
	if err != nil || rule != nil && a.agrees(*rule) {
		return function.Unchanged(`%s already present with specified filetype "%s" and sel_type "%s".`,
			subject, kind, a.Type), err
	}
	old := value.NewDict()
	if rule != nil {
		old.Set(a.Pattern, value.NewDict("filetype", kind, "sel_type", rule.typ))
	}
	changes := change(old, value.NewDict(a.Pattern, value.NewDict("filetype", kind, "sel_type", a.Type)))
	return pending(env, subject+" would be set", subject+" was set", changes, a.command(verbFor(rule != nil))...), nil
}

func planNoContext(ctx context.Context, env *function.Env, a contextArgs) (function.Plan, error) {
	a.Kind = cmp.Or(a.Kind, "a")
	subject := `SELinux policy for "` + a.Pattern + `"`
	rule, err := a.find(ctx, env)
	if err != nil || rule == nil || !a.agrees(*rule) {
		return function.Unchanged(`%s already absent with specified filetype "%s" and sel_type "%s".`,
			subject, a.Kind, cmp.Or(a.Type, "None")), err
	}
	changes := change(value.NewDict(a.Pattern, rule.describe()), value.NewDict())
	return pending(env, subject+" would be removed", subject+" was removed", changes, a.command("--delete")...), nil
}

type relabelArgs struct {
	Path      string `arg:"name,required" doc:"The file or folder."`
	Recursive bool   `arg:"recursive" doc:"Also all that it holds."`
}

func (a relabelArgs) command(options ...string) []string {
	argv := append([]string{"restorecon", "-v"}, options...)
	if a.Recursive {
		argv = append(argv, "-R")
	}
	return append(argv, "--", a.Path)
}

// relabelled reads lines such as "Would relabel /srv/x from u:r:a_t:s0 to u:r:b_t:s0",
// or from an older restorecon "restorecon reset /srv/x context u:r:a_t:s0->u:r:b_t:s0".
func relabelled(out string) *value.Dict {
	changes := value.NewDict()
	for _, line := range linefile.Split(out) {
		line, from, to := strings.TrimPrefix(strings.TrimPrefix(line, "Would relabel "), "Relabeled "), " from ", " to "
		if rest, old := strings.CutPrefix(line, "restorecon reset "); old {
			line, from, to = rest, " context ", "->"
		}
		if at := strings.LastIndex(line, from); at >= 0 {
			before, after, _ := strings.Cut(line[at+len(from):], to)
			changes.Set(line[:at], change(before, after))
		}
	}
	return changes
}

func unapplied(ctx context.Context, env *function.Env, a relabelArgs) (string, error) {
	out, err := env.Proc.Output(ctx, a.command("-n")...)
	return strings.TrimSpace(out), err
}

func applyContexts(ctx context.Context, env *function.Env, a relabelArgs) (function.Result, error) {
	result, err := run(ctx, env, a.command("-F")...)
	report, err := ran(result, err)
	if described, ok := report.Value.(*value.Dict); ok {
		described.Set("changes", relabelled(result.Stdout))
	}
	return report, err
}

func planApplied(ctx context.Context, env *function.Env, a relabelArgs) (function.Plan, error) {
	if !localfs.Exists(a.Path) {
		return function.Plan{}, need.Missing(need.Path, a.Path, "%s does not exist", a.Path)
	}
	out, err := unapplied(ctx, env, a)
	changes := relabelled(out)
	if err != nil || changes.Len() == 0 {
		return function.Unchanged(`SElinux policies are already applied for filespec "%s"`, a.Path), err
	}
	return pending(env, a.Path+" would be relabelled", a.Path+" was relabelled", changes, a.command("-F")...), nil
}
