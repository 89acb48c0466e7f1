package iptables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

type ruleArgs struct {
	firewall
	Chain    string `arg:"chain" doc:"The chain."`
	Position *int   `arg:"position" doc:"For insert and delete: the rule's number, from 1, or for insert from -1 at the end."`
	saving
	Rules   []*value.Dict `arg:"rules" doc:"Several rules, each a dict of these arguments. Those given beside it, such as table and save, have no effect."`
	Options *value.Dict   `arg:"**" doc:"The rule, as iptables' long options, with 'if', 'of' and 'connstate' for -i, -o and --state. A value after ! is negated."`
}

func planRules(command string) func(context.Context, *function.Env, ruleArgs) (function.Plan, error) {
	return func(ctx context.Context, env *function.Env, a ruleArgs) (function.Plan, error) {
		if a.Rules == nil {
			return a.plan(ctx, env, command)
		}
		var plans []function.Plan
		for _, given := range a.Rules {
			var one ruleArgs
			if err := bind.Settings(&one, value.Merge(value.NewDict("name", a.Name), given, false)); err != nil {
				return function.Plan{}, err
			}
			plan, err := one.plan(ctx, env, command)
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

// wording is what Salt says of one kind of rule state.
type wording struct{ already, pending, done, saved string }

func (a *ruleArgs) wording(command, shown string) wording {
	subject, family := "iptables rule for "+a.Name, " for "+a.Family
	w := wording{
		subject + " already set" + family + " (" + shown + ")", subject + " needs to be set" + family + " (" + shown + ")",
		"Set " + subject + " to: " + shown + family, "Set and saved iptables rule " + a.Name + family + "\n" + shown + "\n",
	}
	switch command {
	case "-A":
		w.already, w.pending = subject+" already set ("+shown+")"+family, subject+" needs to be set ("+shown+")"+family
	case "-D":
		w = wording{
			subject + " already absent" + family + " (" + shown + ")", subject + " needs to be deleted" + family + " (" + shown + ")",
			"Delete " + subject + " " + shown, "Deleted and saved iptables rule " + a.Name + family + "\n" + shown + "\n",
		}
	}
	return w
}

func (a *ruleArgs) plan(ctx context.Context, env *function.Env, command string) (function.Plan, error) {
	r, ruleErr := buildRule(a.Options)
	program, err := a.program(env)
	if a.Chain == "" {
		err = errors.New("Error: Chain needs to be specified")
	}
	if err = cmp.Or(err, ruleErr); err != nil {
		return function.Plan{}, err
	}
	position := ""
	if a.Position != nil && command != "-A" {
		position = strconv.Itoa(*a.Position)
	}
	shown := strings.TrimSpace(fmt.Sprintf("%s --wait -t %s %s %s %s %s", program, a.Table, command, a.Chain, position, strings.Join(r.shown, " ")))
	w := a.wording(command, shown)
	if command != "-D" || len(r.words) > 0 || a.Position == nil {
		_, err = a.run(ctx, env, "-C", a.Chain, r.words...)
		absent, err := refused(err)
		if err != nil {
			return function.Plan{}, err
		}
		if absent == (command == "-D") {
			return a.planSaving(ctx, env, w.already, shown)
		}
	}
	return function.Pending(w.pending, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := a.change(ctx, env, command, r.words); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to change iptables rule for %s.\nAttempted rule was %s\n%w", a.Name, shown, err)
		}
		outcome := function.Done(w.done, value.NewDict("locale", a.Name))
		said, err := a.save(ctx, env, a.firewall)
		if value.Truthy(a.Save) {
			outcome.Comment = w.saved + said
		}
		return outcome, err
	}), nil
}

func (a *ruleArgs) change(ctx context.Context, env *function.Env, command string, words []string) error {
	if a.Position != nil && (command == "-I" || command == "-D" && len(words) == 0) {
		position, err := a.positionIn(ctx, env, a.Chain, *a.Position)
		if words = append([]string{position}, words...); err != nil {
			return err
		}
	}
	_, err := a.run(ctx, env, command, a.Chain, words...)
	return err
}

// planSaving is for a rule that is as it should be, though perhaps not in the saved file.
func (a *ruleArgs) planSaving(ctx context.Context, env *function.Env, already, shown string) (function.Plan, error) {
	path, text, err := a.unsaved(ctx, env, a.firewall)
	if err != nil || text == "" {
		return function.Unchanged("%s", already), err
	}
	return function.Pending(already+"\nThe rules need to be saved to "+path, nil, func(ctx context.Context) (function.Outcome, error) {
		said, err := a.save(ctx, env, a.firewall)
		return function.Done(fmt.Sprintf("%s\nSaved iptables rule %s for %s\n%s\n%s", already, a.Name, a.Family, shown, said), nil), err
	}), nil
}
