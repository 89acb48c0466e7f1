package iptables

import (
	"context"
	"errors"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/firewall"
	"salt/state/proc"
	"salt/state/value"
)

func functions() []function.Function {
	return []function.Function{
		function.Query("version", "Return the version of iptables.", version),
		function.Query("build_rule", "Return the words of a rule, or with full the whole command.", buildText),
		function.Query("get_rules", "Describe the chains and rules of every table.", currentRules),
		function.Query("get_saved_rules", "Describe those that are saved for the next boot.", savedRules),
		function.Query("get_policy", "Return the policy of a chain.", currentPolicy),
		function.Query("get_saved_policy", "Return the policy that is saved for a chain.", savedPolicy),
		function.Query("check_chain", "Say whether a chain exists.", checkChain),
		function.Define("check", "Say whether a chain has a rule.", checkRule),
		function.Define("new_chain", "Make a chain; return True, or the reason why not.", chainCommand("-N")),
		function.Define("delete_chain", "Remove an empty chain; return as new_chain does.", chainCommand("-X")),
		function.Define("append", "Add a rule to the end of a chain; return False if it is there.", appendRule),
		function.Define("insert", "Add a rule at a position in a chain; return False if it is there.", insertRule),
		function.Define("delete", "Delete a rule, by its words or its position.", deleteRule),
		function.Define("flush", "Empty a chain or a table.", flush),
		function.Define("set_policy", "Set the policy of a built-in chain.", setPolicy),
		function.Define("save", "Save all rules for the next boot.", save),
	}
}

type inChain struct {
	inTable
	Chain string `arg:"chain,required" doc:"The chain."`
}

func (c inChain) open(env *function.Env, f inFamily) table { return table{env, c.Table, f.Family} }

// orReason returns success, or as in Salt what iptables said.
func orReason(success value.Value, err error) (function.Result, error) {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return function.Result{Value: strings.TrimSpace(exit.Stderr), Retcode: max(exit.Exit, 1)}, nil
	}
	return function.Result{Value: success}, err
}

func version(ctx context.Context, env *function.Env, a inFamily) (string, error) {
	program, err := table{env: env, family: a.Family}.program()
	if err != nil {
		return "", err
	}
	out, err := env.Proc.Output(ctx, program, "--version")
	return append(strings.Fields(out), "", "")[1], err
}

func buildText(_ context.Context, env *function.Env, a struct {
	inTable
	Chain    string `arg:"chain" doc:"With full, the chain."`
	Command  string `arg:"command" doc:"With full, a letter such as A, or a word such as append."`
	Position string `arg:"position" doc:"With full, the rule's number."`
	Full     bool   `arg:"full" doc:"Return the whole command."`
	inFamily
	Options *value.Dict `arg:"**" doc:"The rule, as for the state iptables.append."`
}) (string, error) {
	r, err := buildRule(a.Options)
	switch {
	case err != nil || !a.Full:
		return strings.Join(r.shown, " "), err
	case a.Chain == "" || a.Command == "":
		return "", errors.New("with full, a chain and a command need to be specified")
	}
	return table{env, a.Table, a.Family}.show(flagFor(a.Command), a.Chain, a.Position, r)
}

type chainArgs struct {
	inChain
	inFamily
}

func checkChain(ctx context.Context, env *function.Env, a chainArgs) (bool, error) {
	return a.open(env, a.inFamily).HasChain(ctx, a.Chain)
}

func chainCommand(flag string) func(context.Context, *function.Env, chainArgs) (function.Result, error) {
	return func(ctx context.Context, env *function.Env, a chainArgs) (function.Result, error) {
		return orReason(true, a.open(env, a.inFamily).do(ctx, flag, a.Chain))
	}
}

func currentPolicy(ctx context.Context, env *function.Env, a chainArgs) (value.Value, error) {
	rules, err := currentRules(ctx, env, a.inFamily)
	return rules.Dict(a.Table).Dict(a.Chain).Get("policy"), err
}

func savedPolicy(ctx context.Context, env *function.Env, a struct {
	inChain
	savedArgs
}) (value.Value, error) {
	rules, err := savedRules(ctx, env, a.savedArgs)
	return rules.Dict(a.Table).Dict(a.Chain).Get("policy"), err
}

func setPolicy(ctx context.Context, env *function.Env, a struct {
	inChain
	Policy string `arg:"policy,required" doc:"ACCEPT or DROP."`
	inFamily
}) (function.Result, error) {
	return orReason("", a.open(env, a.inFamily).SetPolicy(ctx, a.Chain, a.Policy))
}

func flush(ctx context.Context, env *function.Env, a struct {
	inTable
	Chain string `arg:"chain" doc:"The chain; by default all."`
	inFamily
}) (function.Result, error) {
	return orReason("", table{env, a.Table, a.Family}.Flush(ctx, a.Chain))
}

// ruleWords is a rule as it is typed after the chain's name.
type ruleWords []string

func (w *ruleWords) Bind(v value.Value) (err error) {
	if v != nil {
		*w, err = proc.Split(value.Str(v))
	}
	return err
}

type typedRule struct {
	inChain
	Words ruleWords `arg:"rule,required" doc:"The rule, as it is typed after the chain's name."`
	inFamily
}

func checkRule(ctx context.Context, env *function.Env, a typedRule) (bool, error) {
	return a.open(env, a.inFamily).HasRule(ctx, firewall.Rule{Chain: a.Chain, Words: a.Words})
}

func appendRule(ctx context.Context, env *function.Env, a typedRule) (function.Result, error) {
	if present, err := checkRule(ctx, env, a); present || err != nil {
		return function.Result{Value: false}, err
	}
	return env.Succeeded(a.open(env, a.inFamily).do(ctx, "-A", a.Chain, a.Words...))
}

type placedRule struct {
	inChain
	Position *int      `arg:"position" doc:"The rule's number, from 1, or for insert from -1 at the end."`
	Words    ruleWords `arg:"rule" doc:"The rule, as it is typed after the chain's name."`
	inFamily
}

func (a placedRule) rule() firewall.Rule {
	return firewall.Rule{Chain: a.Chain, Position: a.Position, Words: a.Words}
}

func insertRule(ctx context.Context, env *function.Env, a placedRule) (function.Result, error) {
	if a.Position == nil || len(a.Words) == 0 {
		return function.Result{}, errors.New("a position and a rule need to be specified")
	}
	t := a.open(env, a.inFamily)
	if present, err := t.HasRule(ctx, a.rule()); present || err != nil {
		return function.Result{Value: false}, err
	}
	_, err := t.Change(ctx, firewall.Insert, a.rule())
	return orReason("", err)
}

func deleteRule(ctx context.Context, env *function.Env, a placedRule) (function.Result, error) {
	if (a.Position == nil) == (len(a.Words) == 0) {
		return function.Result{}, errors.New("specify a position or a rule, not both")
	}
	_, err := a.open(env, a.inFamily).Change(ctx, firewall.Delete, a.rule())
	return orReason("", err)
}

func save(ctx context.Context, env *function.Env, a struct {
	File string `arg:"filename" doc:"The file; by default, the system's."`
	inFamily
}) (string, error) {
	file, err := stateArgs{inFamily: a.inFamily}.target(env).Save(ctx, a.File)
	return firewall.Wrote(file), err
}
