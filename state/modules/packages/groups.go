package packages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// group is a named set of packages, or if nested, of other groups.
type group struct {
	name, id, description string
	nested                bool
	members               map[string][]string // by kind
}

func memberKinds() []string { return []string{"mandatory", "default", "optional", "conditional"} }

type groupName struct {
	Name string `arg:"name,required" doc:"The group's name or id."`
}

func (s session) group(ctx context.Context, name string, o repoOptions) (group, error) {
	if s.can.groups == nil {
		return group{}, s.can.lack("A group of packages")
	}
	if err := proc.Operand("The group", name); err != nil {
		return group{}, err
	}
	return s.can.groups.group(ctx, name, o)
}

// expanded returns a group with packages for members. Those of an optional inner group are all optional.
func (s session) expanded(ctx context.Context, name string, o repoOptions) (group, error) {
	outer, err := s.group(ctx, name, o)
	if err != nil || !outer.nested {
		return outer, err
	}
	members := map[string][]string{}
	for _, outerKind := range memberKinds() {
		for _, innerName := range outer.members[outerKind] {
			inner, err := s.group(ctx, innerName, o)
			if err != nil {
				return outer, err
			}
			for kind, names := range inner.members {
				if outerKind == "optional" {
					kind = outerKind
				}
				members[kind] = append(members[kind], names...)
			}
		}
	}
	outer.members = members
	return outer, nil
}

func (g group) sorted(kind string) []string {
	return slices.Compact(slices.Sorted(slices.Values(g.members[kind])))
}

func groupInfo(ctx context.Context, s session, a struct {
	groupName
	Expand bool `arg:"expand" doc:"List the packages of inner groups in place of those groups."`
	repoOptions
}) (*value.Dict, error) {
	find := s.group
	if a.Expand {
		find = s.expanded
	}
	g, err := find(ctx, a.Name, a.repoOptions)
	info := value.NewDict("group", g.name, "id", g.id, "description", g.description, "type", "package group")
	if g.nested {
		info.Set("type", "environment group")
	}
	for _, kind := range memberKinds() {
		info.Set(kind, value.Strings(g.sorted(kind)))
	}
	return info, err
}

func groupDiff(ctx context.Context, s session, a struct {
	groupName
	repoOptions
}) (*value.Dict, error) {
	g, err := s.expanded(ctx, a.Name, a.repoOptions)
	if err != nil {
		return nil, err
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	diff := value.NewDict()
	for _, kind := range memberKinds() {
		missing := slices.DeleteFunc(g.sorted(kind), func(name string) bool { return have.installed[name] != nil })
		present := without(g.sorted(kind), missing)
		diff.Set(kind, value.NewDict("installed", value.Strings(present), "not installed", value.Strings(missing)))
	}
	return diff, nil
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

type groupArgs struct {
	groupName
	Skip    []string `arg:"skip" doc:"Default packages to leave out."`
	Include []string `arg:"include" doc:"Optional packages to install too."`
	refreshing
	installOptions
}

// missing returns the members to install. As the tools do, it passes over one that no repository has.
func (a groupArgs) missing(ctx context.Context, s session) ([]string, error) {
	g, err := s.expanded(ctx, a.Name, a.repoOptions)
	if err != nil {
		return nil, fmt.Errorf("An error was encountered while installing/updating group '%s': %w", a.Name, err)
	}
	if invalid := without(a.Skip, without(a.Skip, g.members["mandatory"])); len(invalid) > 0 {
		return nil, fmt.Errorf("The following mandatory packages cannot be skipped: %s", strings.Join(invalid, ", "))
	}
	have, err := s.inventory(ctx)
	if err := cmp.Or(err, several{a.Include}.check()); err != nil {
		return nil, err
	}
	isInstalled := func(name string) bool { return have.installed[name] != nil }
	names := slices.DeleteFunc(without(slices.Concat(g.sorted("mandatory"), g.sorted("default")), a.Skip), isInstalled)
	if len(names) > 0 {
		offered, err := s.candidates(ctx, names, a.repoOptions)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return offered[name] == "" })
	}
	names = append(names, slices.DeleteFunc(slices.Clone(a.Include), isInstalled)...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

func groupInstalled(ctx context.Context, s session, a groupArgs) (function.Plan, error) {
	names, err := a.missing(ctx, s)
	if err != nil || len(names) == 0 {
		return function.Unchanged("Group '%s' is already installed", a.Name), err
	}
	comment := fmt.Sprintf("Group '%s' would be installed, with %s", a.Name, strings.Join(names, ", "))
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		how := installArgs{refreshing: a.refreshing, installOptions: a.installOptions}
		changes, after, err := how.perform(ctx, s, named(names))
		failed := slices.DeleteFunc(names, func(name string) bool { return after.installed[name] != nil })
		if err == nil && len(failed) > 0 && !a.DownloadOnly {
			err = fmt.Errorf("Failed to install the following packages: %s", strings.Join(failed, ", "))
		}
		return function.Done("Group '"+a.Name+"' was installed", changes), err
	}), nil
}

func groupInstall(ctx context.Context, s session, a groupArgs) (*value.Dict, error) {
	plan, err := groupInstalled(ctx, s, a)
	if err != nil || plan.Apply == nil {
		return value.NewDict(), err
	}
	outcome, err := plan.Apply(ctx)
	return outcome.Changes, err
}
