package iptables

import (
	"context"
	"strconv"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/modules/internal/firewall"
	"salt/state/value"
)

type ruleArgs struct {
	stateArgs
	Chain    string `arg:"chain" doc:"The chain."`
	Position *int   `arg:"position" doc:"For insert and delete: the rule's number, from 1, or for insert from -1 at the end."`
	firewall.Saving
	Rules   []*value.Dict `arg:"rules" doc:"Several rules, each a dict of these arguments. Those given beside it, such as table and save, have no effect."`
	Options *value.Dict   `arg:"**" doc:"The rule, as iptables' long options, with 'if', 'of' and 'connstate' for -i, -o and --state. A value after ! is negated."`
}

func planRules(operation firewall.Operation) func(context.Context, *function.Env, ruleArgs) (function.Plan, error) {
	return func(ctx context.Context, env *function.Env, a ruleArgs) (function.Plan, error) {
		if a.Rules == nil {
			return a.plan(ctx, env, operation)
		}
		var plans []function.Plan
		for _, given := range a.Rules {
			var one ruleArgs
			if err := bind.Settings(&one, value.Merge(value.NewDict("name", a.Name), given, false)); err != nil {
				return function.Plan{}, err
			}
			plan, err := one.plan(ctx, env, operation)
			if plans = append(plans, plan); err != nil {
				return function.Plan{}, err
			}
		}
		return combine(plans), nil
	}
}

func combine(plans []function.Plan) function.Plan {
	comments, pending := make([]string, len(plans)), false
	for i, plan := range plans {
		comments[i], pending = plan.Comment, pending || plan.Apply != nil
	}
	if !pending {
		return function.Unchanged("%s", strings.Join(comments, "\n"))
	}
	return function.Pending(strings.Join(comments, "\n"), nil, func(ctx context.Context) (function.Outcome, error) {
		changes := value.NewDict()
		for i, plan := range plans {
			if plan.Apply == nil {
				continue
			}
			outcome, err := plan.Apply(ctx)
			if comments[i] = outcome.Comment; outcome.Changes.Has("locale") {
				changes.Set("locale", value.NewList(append(value.Listify(changes.Get("locale")), outcome.Changes.Get("locale"))...))
			}
			if err != nil {
				return function.Outcome{Changes: changes}, err
			}
		}
		return function.Done(strings.Join(comments, "\n"), changes), nil
	})
}

// show returns a rule's whole command.
func (t table) show(flag, chain, position string, r *rule) (string, error) {
	program, err := t.program()
	words := []string{program, "--wait", "-t", t.name, flag, chain, position, strings.Join(r.shown, " ")}
	return strings.Join(words, " "), err
}

func (a *ruleArgs) plan(ctx context.Context, env *function.Env, operation firewall.Operation) (function.Plan, error) {
	r, err := buildRule(a.Options)
	if err != nil {
		return function.Plan{}, err
	}
	position := ""
	if a.Position != nil && operation != firewall.Append {
		position = strconv.Itoa(*a.Position)
	}
	shown, err := a.table(env).show(flagOf(operation), a.Chain, position, r)
	if err != nil {
		return function.Plan{}, err
	}
	wanted := firewall.Rule{Chain: a.Chain, Position: a.Position, Words: r.words, Shown: strings.TrimSpace(shown)}
	return a.target(env).PlanRule(ctx, operation, wanted, a.Saving)
}
