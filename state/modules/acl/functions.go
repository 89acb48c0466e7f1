package acl

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

func version(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
	out, err := env.Proc.Output(ctx, "getfacl", "--version")
	return append(strings.Fields(out), "", "")[1], err
}

type pathArgs struct {
	Paths     []string `arg:"*" doc:"The files."`
	Recursive bool     `arg:"recursive" doc:"Also all that they hold."`
	Raise     bool     `arg:"raise_err" doc:"Has no effect: a failure is always an error."`
}

var errNoPaths = errors.New("You need to specify at least one file or directory to work with!")

func (a pathArgs) change(ctx context.Context, env *function.Env, options ...string) (bool, error) {
	if len(a.Paths) == 0 {
		return false, errNoPaths
	}
	return true, setfacl(ctx, env, a.Recursive, options, a.Paths...)
}

func describeAll(ctx context.Context, env *function.Env, a pathArgs) (*value.Dict, error) {
	if len(a.Paths) == 0 {
		return nil, errNoPaths
	}
	lists, err := read(ctx, env, recursion(a.Recursive), a.Paths)
	byPath := value.NewDict()
	for _, l := range lists {
		byPath.Set(l.path, l.describe())
	}
	return byPath, err
}

func (l list) describe() *value.Dict {
	described := value.NewDict("comment", l.header, "user", value.NewList(), "group", value.NewList())
	for i, flag := range l.header.Text("flags") {
		if flag != '-' && i < 3 {
			described.Set([]string{"suid", "sgid", "sticky"}[i], true)
		}
	}
	owners := map[string]string{"user": l.header.Text("owner"), "group": l.header.Text("group")}
	for _, e := range l.entries {
		has := func(letter string) bool { return strings.Contains(e.perms, letter) }
		permissions := value.NewDict("read", has("r"), "write", has("w"), "execute", has("x"))
		rights := value.NewDict("permissions", permissions, "octal", bits(e.perms))
		item := value.NewDict(cmp.Or(e.name, owners[e.tag]), rights)
		addition := value.NewDict(e.tag, value.NewList(item))
		if e.inherited {
			addition = value.NewDict("defaults", addition)
		}
		value.Merge(described, addition, true)
	}
	return described
}

// bits returns permissions as the digit of a mode.
func bits(perms string) (sum int) {
	if digit, err := strconv.Atoi(perms); err == nil {
		return digit
	}
	for i, letter := range "xwr" {
		if strings.ContainsRune(perms, letter) {
			sum |= 1 << i
		}
	}
	return sum
}

type typed struct {
	Kind kind `arg:"acl_type,required" doc:"user, group, mask or other; after 'default:', for what a folder's new files get."`
}

type subjectArgs struct {
	typed
	Who string `arg:"acl_name" doc:"The user or the group; the file's own by default."`
}

type permitted struct {
	Perms string `arg:"perms" doc:"Letters such as rwx, with X for x on folders and programs; or a digit."`
}

func modify(ctx context.Context, env *function.Env, a struct {
	subjectArgs
	permitted
	pathArgs
}) (bool, error) {
	if err := checkParts(a.Who, a.Perms); err != nil {
		return false, err
	}
	return a.change(ctx, env, "--modify="+subject{a.Kind, a.Who}.String()+":"+cmp.Or(a.Perms, "-"))
}

func remove(ctx context.Context, env *function.Env, a struct {
	subjectArgs
	pathArgs
}) (bool, error) {
	if err := checkParts(a.Who, ""); err != nil {
		return false, err
	}
	return a.change(ctx, env, "--remove="+subject{a.Kind, a.Who}.String())
}

func wipe(ctx context.Context, env *function.Env, a pathArgs) (bool, error) {
	return a.change(ctx, env, "--remove-all")
}
