// Package acl manages POSIX access lists through getfacl and setfacl.
// Users and groups are compared by number, and a walk follows no symlink below the path that is named.
package acl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

// Module returns the acl functions and states.
func Module() function.Module {
	return function.Module{
		Name: "acl",
		Functions: []function.Function{
			function.Query("version", "Return the version of getfacl.", version),
			function.Query("getfacl", "Describe the access lists of files.", describeAll),
			function.Define("modfacl", "Add or change an entry of files.", modify),
			function.Define("delfacl", "Remove an entry from files.", remove),
			function.Define("wipefacls", "Remove every entry that the mode does not show.", wipe),
		},
		States: []function.State{
			function.DefineState("present", "Give a user or a group permissions on a path.", planPresent),
			function.DefineState("absent", "Remove the entry of a user or a group.", planAbsent),
			function.DefineState("list_present", "Give several users or groups the same permissions.", planListPresent),
			function.DefineState("list_absent", "Remove the entries of several users or groups.", planListAbsent),
		},
	}
}

// kind is what an entry concerns.
type kind struct {
	tag string // user, group, mask or other
	// inherited is set for the default list of a folder, which new files in it get.
	inherited bool
}

func (k *kind) Bind(v value.Value) error {
	tag := value.Str(v)
	if prefix, rest, found := strings.Cut(tag, ":"); found && (prefix == "d" || prefix == "default") {
		k.inherited, tag = true, rest
	}
	for _, known := range []string{"user", "group", "mask", "other"} {
		if tag == known || tag == known[:1] {
			k.tag = known
			return nil
		}
	}
	return fmt.Errorf("must be user, group, mask or other, perhaps after 'default:', not %s", value.Repr(v))
}

func (k kind) String() string {
	if k.inherited {
		return "default:" + k.tag
	}
	return k.tag
}

// subject is whom an entry concerns. The name is "" for the file's own user or group.
type subject struct {
	kind
	name string
}

func (s subject) String() string { return s.kind.String() + ":" + s.name }

type entry struct {
	subject
	perms string // such as "r-x"
}

// list is one file's entries, and the lines that getfacl puts above them.
type list struct {
	path    string
	header  *value.Dict
	entries []entry
}

func (l list) find(s subject) (perms string, found bool) {
	at := slices.IndexFunc(l.entries, func(e entry) bool { return e.subject == s })
	if at < 0 {
		return "", false
	}
	return l.entries[at].perms, true
}

func unescape(text string) string {
	escapes := []string{`\\`, `\`, `\134`, `\`, `\012`, "\n", `\015`, "\r", `\040`, " ", `\011`, "\t"}
	return strings.NewReplacer(escapes...).Replace(text)
}

func read(ctx context.Context, env *function.Env, options, paths []string) ([]list, error) {
	argv := []string{"getfacl", "--absolute-names", "--no-effective"}
	out, err := env.Proc.Output(ctx, slices.Concat(argv, options, []string{"--"}, paths)...)
	return parseLists(out), err
}

func parseLists(out string) (lists []list) {
	for record := range strings.SplitSeq(out, "\n\n") {
		l := list{header: value.NewDict()}
		for _, line := range linefile.Split(record) {
			if remark, isRemark := strings.CutPrefix(line, "# "); isRemark {
				key, text, _ := strings.Cut(remark, ": ")
				l.header.Set(key, unescape(text))
				continue
			}
			rest, inherited := strings.CutPrefix(line, "default:")
			if fields := strings.Split(rest, ":"); len(fields) == 3 {
				whom := subject{kind{fields[0], inherited}, unescape(fields[1])}
				l.entries = append(l.entries, entry{whom, fields[2]})
			}
		}
		if l.path = l.header.Text("file"); l.path != "" {
			lists = append(lists, l)
		}
	}
	return lists
}

func recursion(wanted bool) []string {
	if !wanted {
		return nil
	}
	return []string{"--recursive"}
}

func setfacl(ctx context.Context, env *function.Env, recursive bool, options []string, paths ...string) error {
	argv := slices.Concat([]string{"setfacl"}, recursion(recursive), options, []string{"--"}, paths)
	_, err := env.Proc.Output(ctx, argv...)
	return err
}

// checkParts refuses what setfacl would read as the start of another entry.
func checkParts(name, perms string) error {
	isDigit := len(perms) == 1 && '0' <= perms[0] && perms[0] <= '7'
	switch {
	case strings.ContainsAny(name, ":,\r\n"):
		return fmt.Errorf("%q is not the name of a user or a group", name)
	case !isDigit && strings.Trim(perms, "rwxX-") != "":
		return fmt.Errorf("'perms' must be some of the letters rwxX, or one digit, not %q", perms)
	}
	return nil
}
