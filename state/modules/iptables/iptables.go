// Package iptables manages firewall rules, chains and policies through iptables and ip6tables.
// Only iptables itself decides whether a rule is present.
package iptables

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
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the iptables states.
func Module() function.Module {
	return function.Module{Name: "iptables", States: []function.State{
		function.DefineState("append", "Add a rule to the end of a chain.", planRules("-A")),
		function.DefineState("insert", "Add a rule at a position in a chain.", planRules("-I")),
		function.DefineState("delete", "Delete a rule; by position, every time.", planRules("-D")),
		function.DefineState("chain_present", "Make a chain.", planChainPresent),
		function.DefineState("chain_absent", "Empty and remove a chain.", planChainAbsent),
		function.DefineState("set_policy", "Set the policy of a built-in chain.", planPolicy),
		function.DefineState("flush", "Empty a chain or a table.", planFlush),
	}}
}

type firewall struct {
	Name   string `arg:"name,required" doc:"The chain for chain_present and chain_absent; else any name."`
	Table  string `arg:"table" default:"filter" doc:"The table."`
	Family string `arg:"family" default:"ipv4" doc:"ipv4 or ipv6."`
}

func (f firewall) program(env *function.Env) (string, error) {
	name, known := map[string]string{"ipv4": "iptables", "ipv6": "ip6tables"}[f.Family]
	if !known {
		return "", fmt.Errorf("'family' must be ipv4 or ipv6, not '%s'", f.Family)
	}
	if path := env.Proc.Which(name); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%s is not installed", name)
}

// run gives iptables a command for a chain, or with no chain for the whole table.
func (f firewall) run(ctx context.Context, env *function.Env, command, chain string, words ...string) (string, error) {
	program, err := f.program(env)
	if err = cmp.Or(err, proc.Operand("The chain", chain)); err != nil {
		return "", err
	}
	return env.Proc.Output(ctx, slices.Concat([]string{program, "--wait", "-t", f.Table, command}, strings.Fields(chain), words)...)
}

// refused tells iptables' "no such thing" from a failure to ask it.
func refused(err error) (bool, error) {
	if failure, ok := errors.AsType[*proc.ExitError](err); ok && (failure.Exit == 1 || strings.Contains(failure.Stderr, "does not exist") || strings.Contains(failure.Stderr, "Couldn't load target")) {
		return true, nil
	}
	return false, err
}

type saving struct {
	Save value.Value `arg:"save" doc:"Save all rules for the next boot: True for the system's file, or a path."`
}

func (s saving) path(env *function.Env, f firewall) (string, error) {
	if path, ok := s.Save.(string); ok && filepath.IsAbs(path) {
		return path, nil
	}
	paths, known := map[string][2]string{
		"Debian": {"/etc/iptables/rules.v4", "/etc/iptables/rules.v6"},
		"RedHat": {"/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"},
		"Arch":   {"/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"},
		"Alpine": {"/etc/iptables/rules-save", "/etc/iptables/rules6-save"},
		"Gentoo": {"/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"},
	}[env.GrainText("os_family")]
	if !known {
		return "", errors.New("This system has no usual file for saved rules; give 'save' a path")
	} else if f.Family == "ipv6" {
		return paths[1], nil
	}
	return paths[0], nil
}

// unsaved returns the file for saved rules, and what it should hold if it does not.
func (s saving) unsaved(ctx context.Context, env *function.Env, f firewall) (path, text string, err error) {
	if !value.Truthy(s.Save) {
		return "", "", nil
	}
	program, programErr := f.program(env)
	path, err = s.path(env, f)
	if err = cmp.Or(programErr, err); err != nil {
		return "", "", err
	}
	if text, err = env.Proc.Output(ctx, program+"-save"); err == nil {
		text, err = filtered(env, text)
	}
	saved, _ := localfs.ReadText(path) // a missing file has no rules
	if slices.Equal(essence(saved), essence(text)) {
		text = ""
	}
	return path, text, err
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

func (s saving) save(ctx context.Context, env *function.Env, f firewall) (string, error) {
	path, text, err := s.unsaved(ctx, env, f)
	if err == nil && text != "" {
		if err = localfs.MakeDirs(env, filepath.Dir(path), localfs.Perms{}); err == nil {
			err = localfs.Rewrite(ctx, env, path, text)
		}
	}
	return fmt.Sprintf(`Wrote 1 lines to "%s"`, path), err
}

// planCommand is a plan to run one iptables command.
func (f firewall) planCommand(pending, done string, run func(context.Context) error) function.Plan {
	return function.Pending(pending, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := run(ctx); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(done, value.NewDict("locale", f.Name)), nil
	})
}

func (f firewall) lacksChain(ctx context.Context, env *function.Env) (bool, error) {
	listing, err := f.run(ctx, env, "-S", "")
	return !strings.Contains("\n"+listing, "\n-N "+f.Name+"\n") && !strings.Contains("\n"+listing, "\n-P "+f.Name+" "), err
}

func planChainPresent(ctx context.Context, env *function.Env, f firewall) (function.Plan, error) {
	if lacks, err := f.lacksChain(ctx, env); err != nil || !lacks {
		return function.Unchanged("iptables %s chain is already exist in %s table for %s", f.Name, f.Table, f.Family), err
	}
	subject := "iptables " + f.Name + " chain in " + f.Table + " table "
	return f.planCommand(subject+"needs to be set for "+f.Family, subject+"create success for "+f.Family, func(ctx context.Context) error {
		_, err := f.run(ctx, env, "-N", f.Name)
		return err
	}), nil
}

func planChainAbsent(ctx context.Context, env *function.Env, f firewall) (function.Plan, error) {
	if lacks, err := f.lacksChain(ctx, env); err != nil || lacks {
		return function.Unchanged("iptables %s chain is already absent in %s table for %s", f.Name, f.Table, f.Family), err
	}
	subject := "iptables " + f.Name + " chain in " + f.Table + " table "
	return f.planCommand(subject+"needs to be removed "+f.Family, subject+"delete success for "+f.Family, func(ctx context.Context) (err error) {
		if _, err = f.run(ctx, env, "-F", f.Name); err == nil {
			_, err = f.run(ctx, env, "-X", f.Name)
		}
		return err
	}), nil
}

func planFlush(ctx context.Context, env *function.Env, a struct {
	firewall
	Chain string `arg:"chain" doc:"The chain; by default all."`
},
) (function.Plan, error) {
	where := fmt.Sprintf("%s table %s chain %s family", a.Table, a.Chain, a.Family)
	if listing, err := a.run(ctx, env, "-S", a.Chain); err != nil || !strings.Contains("\n"+listing, "\n-A ") {
		return function.Unchanged("There are no iptables rules in %s", where), err
	}
	return a.planCommand("iptables rules in "+where+" needs to be flushed", "Flush iptables rules in "+where, func(ctx context.Context) error {
		_, err := a.run(ctx, env, "-F", a.Chain)
		return err
	}), nil
}

func planPolicy(ctx context.Context, env *function.Env, a struct {
	firewall
	Chain  string `arg:"chain,required" doc:"The chain."`
	Policy string `arg:"policy,required" doc:"ACCEPT or DROP."`
	saving
},
) (function.Plan, error) {
	subject := fmt.Sprintf("iptables default policy for chain %s on table %s for %s ", a.Chain, a.Table, a.Family)
	listing, err := a.run(ctx, env, "-S", a.Chain)
	if err = cmp.Or(err, proc.Operand("The policy", a.Policy)); err != nil || strings.HasPrefix(listing, "-P "+a.Chain+" "+a.Policy+"\n") {
		return function.Unchanged("%salready set to %s", subject, a.Policy), err
	}
	verb := "Set"
	if value.Truthy(a.Save) {
		verb = "Set and saved"
	}
	return a.planCommand(subject+"needs to be set to "+a.Policy, fmt.Sprintf("%s default policy for %s to %s family %s", verb, a.Chain, a.Policy, a.Family),
		func(ctx context.Context) (err error) {
			if _, err = a.run(ctx, env, "-P", a.Chain, a.Policy); err == nil {
				_, err = a.save(ctx, env, a.firewall)
			}
			return err
		}), nil
}

// positionIn turns a position that counts from the end into iptables' own.
func (f firewall) positionIn(ctx context.Context, env *function.Env, chain string, position int) (string, error) {
	if position >= 0 {
		return strconv.Itoa(position), nil
	}
	listing, err := f.run(ctx, env, "-S", chain)
	return strconv.Itoa(max(strings.Count("\n"+listing, "\n-A ")+position+2, 1)), err
}
