package nftables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/internal/firewall"
	"salt/state/proc"
)

// table is a firewall.Backend.
type table struct {
	env          *function.Env
	name, family string
}

func (t table) Abilities() firewall.Abilities {
	return firewall.Abilities{Program: "nftables", Table: t.name, Family: t.family, StablePositions: true}
}

// kind returns nft's word for the family.
func (t table) kind() (string, error) {
	switch t.family {
	case "ipv4", "ip4", "ip":
		return "ip", nil
	case "ipv6", "ip6":
		return "ip6", nil
	case "inet", "arp", "bridge", "netdev":
		return t.family, nil
	}
	return "", fmt.Errorf("'family' must be ipv4, ipv6, inet, arp, bridge or netdev, not '%s'", t.family)
}

// checkName matters since nft joins its arguments and reads them as a script.
func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	if name == "" || name[0] == '-' || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%q is not a name for nftables", name)
	}
	return nil
}

// run gives nft a command such as "list chain" for the table and a chain, or with "" for the table alone.
func (t table) run(ctx context.Context, command, chain string, rest ...string) (string, error) {
	kind, err := t.kind()
	if err := cmp.Or(err, checkName(t.name), checkName(cmp.Or(chain, t.name))); err != nil {
		return "", err
	}
	argv := slices.Concat([]string{"nft"}, strings.Fields(command), []string{kind, t.name}, strings.Fields(chain), rest)
	return t.env.Proc.Output(ctx, argv...)
}

func (t table) do(ctx context.Context, command, chain string, rest ...string) error {
	_, err := t.run(ctx, command, chain, rest...)
	return err
}

// objectOf is nft's word for a chain, or with "" for the table.
func objectOf(chain string) string {
	if chain == "" {
		return "table"
	}
	return "chain"
}

// listed is a rule as nft prints it.
type listed struct{ text, handle string }

// listing is a chain or a table.
type listing struct {
	exists bool
	policy string
	rules  []listed
}

func parseListed(line string) (listed, bool) {
	const mark = " # handle "
	at := strings.LastIndex(line, mark)
	if at < 0 {
		return listed{}, false
	}
	rule := listed{strings.TrimSpace(line[:at]), strings.TrimSpace(line[at+len(mark):])}
	return rule, !strings.HasSuffix(rule.text, "{")
}

func (t table) list(ctx context.Context, chain string) (listing, error) {
	out, err := t.run(ctx, "--handle --stateless list "+objectOf(chain), chain)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && strings.Contains(exit.Stderr, "No such file") {
		return listing{}, nil
	}
	found := listing{exists: err == nil}
	for line := range strings.Lines(out) {
		if rule, isRule := parseListed(line); isRule {
			found.rules = append(found.rules, rule)
		} else if _, rest, isBase := strings.Cut(line, "; policy "); isBase {
			found.policy, _, _ = strings.Cut(rest, ";")
		}
	}
	return found, err
}

func (t table) HasChain(ctx context.Context, chain string) (bool, error) {
	found, err := t.list(ctx, chain)
	return found.exists, err
}

func (t table) RemoveChain(ctx context.Context, chain string) error {
	return t.do(ctx, "delete chain", chain)
}

func (t table) Policy(ctx context.Context, chain string) (string, error) {
	found, err := t.list(ctx, chain)
	return found.policy, err
}

func (t table) SetPolicy(ctx context.Context, chain, policy string) error {
	policy = strings.ToLower(policy)
	current, err := t.Policy(ctx, chain)
	switch {
	case err != nil:
		return err
	case policy != "accept" && policy != "drop":
		return fmt.Errorf("'policy' must be accept or drop, not '%s'", policy)
	case current == "":
		return fmt.Errorf("table %s has no chain %s with a hook, and only such a chain has a policy", t.name, chain)
	}
	return t.do(ctx, "add chain", chain, "{ policy "+policy+"; }")
}

func (t table) HasRules(ctx context.Context, chain string) (bool, error) {
	found, err := t.list(ctx, chain)
	return len(found.rules) > 0, err
}

func (t table) Flush(ctx context.Context, chain string) error {
	return t.do(ctx, "flush "+objectOf(chain), chain)
}

// handles returns those of the rules that are this one.
func (t table) handles(ctx context.Context, rule firewall.Rule) (handles []string, _ error) {
	found, err := t.list(ctx, rule.Chain)
	text := strings.Join(rule.Words, " ")
	spellings := []string{normal(text), normal(t.recall(text))}
	for _, other := range found.rules {
		byPosition := text == "" && rule.Position != nil && other.handle == strconv.Itoa(*rule.Position)
		if byPosition || text != "" && slices.Contains(spellings, normal(other.text)) {
			handles = append(handles, other.handle)
		}
	}
	return handles, err
}

func (t table) HasRule(ctx context.Context, rule firewall.Rule) (bool, error) {
	handles, err := t.handles(ctx, rule)
	return len(handles) > 0, err
}

func (t table) Change(ctx context.Context, operation firewall.Operation, rule firewall.Rule) (bool, error) {
	if operation != firewall.Delete {
		return t.add(ctx, operation, rule)
	}
	handles, err := t.handles(ctx, rule)
	for _, handle := range handles {
		err = cmp.Or(err, t.do(ctx, "delete rule", rule.Chain, "handle", handle))
	}
	return len(handles) > 0, err
}

// add learns how nft spells the rule, and takes it back if the chain turns out to have had it.
func (t table) add(ctx context.Context, operation firewall.Operation, rule firewall.Rule) (bool, error) {
	text := strings.Join(rule.Words, " ")
	if err := checkStatement(text); err != nil {
		return false, err
	}
	command, words := "--echo --handle add rule", []string{text}
	if operation == firewall.Insert {
		command = "--echo --handle insert rule"
		if rule.Position != nil {
			words = []string{"position", strconv.Itoa(*rule.Position), text}
		}
	}
	echo, err := t.run(ctx, command, rule.Chain, words...)
	if err != nil {
		return false, err
	}
	first, _, _ := strings.Cut(echo, "\n")
	added, _ := parseListed(first)
	found, err := t.list(ctx, rule.Chain)
	at := slices.IndexFunc(found.rules, func(other listed) bool { return other.handle == added.handle })
	if at < 0 {
		return true, err
	}
	spelling := found.rules[at].text
	t.remember(text, spelling)
	same := func(other listed) bool { return other.handle != added.handle && other.text == spelling }
	if slices.ContainsFunc(found.rules, same) {
		return false, t.do(ctx, "delete rule", rule.Chain, "handle", added.handle)
	}
	return true, nil
}

func savedFile(path string) string {
	if localfs.IsDir(path) {
		return filepath.Join(path, "salt-all-in-one.nft")
	}
	return path
}

func (t table) Unsaved(ctx context.Context, path string) (file, text string, err error) {
	file = savedFile(cmp.Or(path, "/etc/nftables"))
	text, err = t.env.Proc.Output(ctx, "nft", "--stateless", "list", "ruleset")
	text = "#! nft -f\n\n" + text
	if saved, _ := localfs.ReadText(file); saved == text { // a missing file has no rules
		text = ""
	}
	return file, text, err
}
