package iptables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/internal/firewall"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

// table is a firewall.Backend.
type table struct {
	env          *function.Env
	name, family string
}

func (t table) Abilities() firewall.Abilities {
	return firewall.Abilities{Program: "iptables", Table: t.name, Family: t.family, CountsFromEnd: true}
}

func (t table) program() (string, error) {
	name, known := map[string]string{"ipv4": "iptables", "ipv6": "ip6tables"}[t.family]
	if !known {
		return "", fmt.Errorf("'family' must be ipv4 or ipv6, not '%s'", t.family)
	}
	if path := t.env.Proc.Which(name); path != "" {
		return path, nil
	}
	return "", need.Missing(need.Program, name, "%s is not installed", name)
}

// run gives iptables a command for a chain, or with no chain for the whole table.
func (t table) run(ctx context.Context, command, chain string, words ...string) (string, error) {
	program, err := t.program()
	if err = cmp.Or(err, proc.Operand("The chain", chain)); err != nil {
		return "", err
	}
	argv := []string{program, "--wait", "-t", t.name, command}
	return t.env.Proc.Output(ctx, slices.Concat(argv, strings.Fields(chain), words)...)
}

func (t table) do(ctx context.Context, command, chain string, words ...string) error {
	_, err := t.run(ctx, command, chain, words...)
	return err
}

// listing returns the lines of "iptables -S", each after a newline.
func (t table) listing(ctx context.Context, chain string) (string, error) {
	out, err := t.run(ctx, "-S", chain)
	return "\n" + out, err
}

func (t table) HasChain(ctx context.Context, chain string) (bool, error) {
	listing, err := t.listing(ctx, "")
	return strings.Contains(listing, "\n-N "+chain+"\n") || strings.Contains(listing, "\n-P "+chain+" "), err
}

func (t table) RemoveChain(ctx context.Context, chain string) error { return t.do(ctx, "-X", chain) }

func (t table) Policy(ctx context.Context, chain string) (string, error) {
	listing, err := t.listing(ctx, chain)
	_, rest, _ := strings.Cut(listing, "\n-P "+chain+" ")
	policy, _, _ := strings.Cut(rest, "\n")
	return policy, err
}

func (t table) SetPolicy(ctx context.Context, chain, policy string) error {
	if err := proc.Operand("The policy", policy); err != nil {
		return err
	}
	return t.do(ctx, "-P", chain, policy)
}

func (t table) HasRules(ctx context.Context, chain string) (bool, error) {
	listing, err := t.listing(ctx, chain)
	return strings.Contains(listing, "\n-A "), err
}

func (t table) Flush(ctx context.Context, chain string) error { return t.do(ctx, "-F", chain) }

// HasRule tells iptables' "no such thing" from a failure to ask it.
func (t table) HasRule(ctx context.Context, rule firewall.Rule) (bool, error) {
	err := t.do(ctx, "-C", rule.Chain, rule.Words...)
	failure, ran := errors.AsType[*proc.ExitError](err)
	if !ran {
		return err == nil, err
	}
	lacksPart := strings.Contains(failure.Stderr, "does not exist") || strings.Contains(failure.Stderr, "load target")
	if failure.Exit == 1 || lacksPart {
		return false, nil
	}
	return false, err
}

func flagOf(operation firewall.Operation) string {
	return [...]string{firewall.Append: "-A", firewall.Insert: "-I", firewall.Delete: "-D"}[operation]
}

func (t table) Change(ctx context.Context, operation firewall.Operation, rule firewall.Rule) (bool, error) {
	words := rule.Words
	if rule.Position != nil && (operation == firewall.Insert || operation == firewall.Delete && len(words) == 0) {
		position := *rule.Position
		if position < 0 {
			listing, err := t.listing(ctx, rule.Chain)
			if err != nil {
				return false, err
			}
			position = max(strings.Count(listing, "\n-A ")+position+2, 1)
		}
		words = append([]string{strconv.Itoa(position)}, words...)
	}
	return true, t.do(ctx, flagOf(operation), rule.Chain, words...)
}

// savedFile returns the path that was given, or else the system's.
func (t table) savedFile(given string) (string, error) {
	paths, known := map[string][2]string{
		"Debian": {"/etc/iptables/rules.v4", "/etc/iptables/rules.v6"},
		"RedHat": {"/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"},
		"Arch":   {"/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"},
		"Alpine": {"/etc/iptables/rules-save", "/etc/iptables/rules6-save"},
		"Gentoo": {"/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"},
	}[t.env.GrainText("os_family")]
	switch {
	case given != "":
		return given, nil
	case !known:
		return "", errors.New("This system has no usual file for saved rules; give 'save' a path")
	case t.family == "ipv6":
		return paths[1], nil
	}
	return paths[0], nil
}

// dump returns every table's rules, as they are saved.
func (t table) dump(ctx context.Context) (string, error) {
	program, err := t.program()
	if err != nil {
		return "", err
	}
	return t.env.Proc.Output(ctx, program+"-save")
}

func (t table) Unsaved(ctx context.Context, path string) (file, text string, err error) {
	file, err = t.savedFile(path)
	if err != nil {
		return "", "", err
	}
	text, err = t.dump(ctx)
	if err == nil {
		text, err = filtered(t.env, text)
	}
	saved, _ := localfs.ReadText(file) // a missing file has no rules
	if slices.Equal(essence(saved), essence(text)) {
		text = ""
	}
	return file, text, err
}

// filtered leaves out the lines that the config's iptables.save_filters match, such as Docker's.
func filtered(env *function.Env, text string) (string, error) {
	lines := localfs.Lines(text)
	for _, expression := range value.Texts(value.Listify(env.Opts.Get("iptables.save_filters"))) {
		pattern, err := regex.Compile(expression, 0)
		if err != nil {
			return "", fmt.Errorf("iptables.save_filters: %w", err)
		}
		lines = slices.DeleteFunc(lines, func(line string) bool {
			match, _ := pattern.Search(line) // a line that cannot be judged is kept
			return match != nil
		})
	}
	return strings.Join(lines, ""), nil
}

// essence drops the comments and counters of saved rules.
func essence(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, ":") {
			line, _, _ = strings.Cut(line, "[")
		}
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
