package cli

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v2"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

// targetFlags say how to read the target.
type targetFlags struct {
	chosen    [8]bool
	delimiter string
}

type targetKind struct{ kind, flag, usage string }

func targetKinds() [8]targetKind {
	return [8]targetKind{
		{"pcre", "pcre E", "a regular expression for ids"},
		{"list", "list L", "a list of ids, with commas between"},
		{"grain", "grain G", "GRAIN:GLOB"},
		{"grain_pcre", "grain-pcre P", "GRAIN:REGEX"},
		{"pillar", "pillar I", "KEY:GLOB in the pillar"},
		{"pillar_pcre", "pillar-pcre J", "KEY:REGEX in the pillar"},
		{"ipcidr", "ipcidr S", "an address or a subnet"},
		{"nodegroup", "nodegroup N", "a nodegroup of the master's config"},
	}
}

func (t *targetFlags) flags(compound *bool, compoundNames string) []cli.Flag {
	var flags []cli.Flag
	for i, k := range targetKinds() {
		flags = append(flags, toggle(&t.chosen[i], k.flag, "the target is "+k.usage))
	}
	return append(flags,
		toggle(compound, compoundNames, "the target joins matchers with and, or and not"),
		text(&t.delimiter, "delimiter", "`TEXT` separates the parts of a grain or pillar key (default: a colon)"))
}

func (t *targetFlags) target(expression string, compound bool) (wire.Target, error) {
	var kinds []string
	if compound {
		kinds = []string{"compound"}
	}
	for i, k := range targetKinds() {
		if t.chosen[i] {
			kinds = append(kinds, k.kind)
		}
	}
	if len(kinds) > 1 {
		return wire.Target{}, usagef("choose one way to read the target, not %s", strings.Join(kinds, " and "))
	}
	kind, given := cmp.Or(kinds...), value.Value(expression)
	if kind == "list" {
		given = value.Strings(strings.Fields(strings.ReplaceAll(expression, ",", " ")))
	}
	target, err := invoke.NewTarget(kind, given)
	target.Delimiter = t.delimiter
	return target, err
}
