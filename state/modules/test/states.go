package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

func states() []function.State {
	all := []function.State{
		function.DefineState("nop", "Do nothing, and succeed.", nop),
		function.DefineState("succeed_without_changes", "Succeed, and report no changes.", succeedWithoutChanges),
		function.DefineState("fail_without_changes", "Fail, and report no changes.", failWithoutChanges),
		function.DefineState("succeed_with_changes", "Succeed, and report a pretended change.", succeedWithChanges),
		function.DefineState("fail_with_changes", "Fail, and report a pretended change.", failWithChanges),
		function.DefineState("configurable_test_state", "Report the result, changes and warnings that you choose.", configurable),
		function.DefineState("show_notification", "Show a text as the state's comment.", showNotification),
		function.DefineState("check_pillar", "Fail unless pillar keys are present and of the given types.", checkPillar),
	}
	watch := function.DefineState("mod_watch", "", modWatch).Plan
	for i := range all {
		all[i].Watch = watch
	}
	return all
}

type named struct {
	Name string `arg:"name,required" doc:"Any label."`
}

type commented struct {
	named
	Comment *string `arg:"comment" doc:"The comment to report."`
	keywords
}

func (a commented) commentOr(fallback string) string { return *cmp.Or(a.Comment, &fallback) }

func pretendedChange() *value.Dict {
	return value.NewDict("testing", value.NewDict("old", "Unchanged", "new", "Something pretended to change"))
}

// pretend plans a state whose dry and real outcomes are both known.
func pretend(dry, real function.Outcome) (function.Plan, error) {
	return function.Plan{Outcome: dry, Apply: func(context.Context) (function.Outcome, error) { return real, nil }}, nil
}

func nop(context.Context, *function.Env, struct {
	named
	keywords
}) (function.Plan, error) {
	return function.Unchanged("Success!"), nil
}

func succeedWithoutChanges(_ context.Context, _ *function.Env, a commented) (function.Plan, error) {
	return function.Unchanged("%s", a.commentOr("Success!")), nil
}

func failWithoutChanges(_ context.Context, _ *function.Env, a commented) (function.Plan, error) {
	return pretend(function.Failed("If we weren't testing, this would be a failure!"), function.Failed("%s", a.commentOr("Failure!")))
}

func succeedWithChanges(_ context.Context, _ *function.Env, a commented) (function.Plan, error) {
	return pretend(
		function.Outcome{Verdict: function.WouldChange, Comment: "If we weren't testing, this would be successful with changes", Changes: pretendedChange()},
		function.Done(a.commentOr("Success!"), pretendedChange()))
}

func failWithChanges(_ context.Context, _ *function.Env, a commented) (function.Plan, error) {
	return pretend(
		function.Outcome{Verdict: function.WouldChange, Comment: "If we weren't testing, this would be failed with changes", Changes: pretendedChange()},
		function.Outcome{Verdict: function.Failure, Comment: a.commentOr("Failure!"), Changes: pretendedChange()})
}

// choice is True, False or "Random".
type choice struct{ chosen, random bool }

func (c *choice) Bind(v value.Value) error {
	chosen, ok := v.(bool)
	if *c = (choice{chosen: chosen}); strings.EqualFold(value.Str(v), "random") {
		*c = choice{chosen: rand.N(2) == 0, random: true}
	} else if !ok {
		return errors.New("must be either True, False, or 'Random'")
	}
	return nil
}

func verdict(succeeded bool) function.Verdict {
	if succeeded {
		return function.Success
	}
	return function.Failure
}

func configurable(_ context.Context, _ *function.Env, a struct {
	named
	Changes     choice   `arg:"changes" default:"true" doc:"Whether to report a change: True, False or Random."`
	Result      choice   `arg:"result" default:"true" doc:"Whether to succeed: True, False or Random."`
	Comment     string   `arg:"comment" doc:"The comment to report."`
	Warnings    []string `arg:"warnings" doc:"Warnings to report."`
	FailDryRuns bool     `arg:"allow_test_mode_failure" doc:"With result False, fail in a dry run too."`
}) (function.Plan, error) {
	real := function.Outcome{Verdict: verdict(a.Result.chosen), Comment: a.Comment, Warnings: a.Warnings}
	if a.Changes.chosen {
		real.Changes = pretendedChange()
	}
	dry := real
	dry.Comment = cmp.Or(a.Comment, "This is a test")
	switch {
	case a.FailDryRuns && a.Result == choice{}:
		dry.Verdict = function.Failure
	case a.Changes == choice{}:
		dry.Verdict = function.Success
	default:
		dry.Verdict = function.WouldChange
	}
	return pretend(dry, real)
}

func showNotification(_ context.Context, _ *function.Env, a struct {
	named
	Text value.Value `arg:"text" doc:"What to show."`
	keywords
}) (function.Plan, error) {
	if !value.Truthy(a.Text) {
		return function.Refused("Missing required argument text."), nil
	}
	if lines, ok := value.Items(a.Text); ok {
		return function.Unchanged("%s", strings.Join(value.Texts(lines), "\n")), nil
	}
	return function.Unchanged("%s", value.Str(a.Text)), nil
}

func modWatch(_ context.Context, env *function.Env, a struct {
	commented
	Result  bool        `arg:"result" default:"true"`
	Changes value.Value `arg:"changes"`
}) (function.Plan, error) {
	changes, given := a.Changes.(*value.Dict)
	if !given {
		changed := value.NewList()
		for _, low := range env.Step.Triggers {
			changed.Append(low.Text("state") + ": " + low.Text("__id__"))
		}
		changes = value.NewDict("Requisites with changes", changed)
	}
	return function.Plan{Outcome: function.Outcome{Verdict: verdict(a.Result), Comment: a.commentOr("Watch statement fired."), Changes: changes}}, nil
}

func checkPillar(ctx context.Context, env *function.Env, a struct {
	named
	Present    []string `arg:"present" doc:"Keys that must be set."`
	Boolean    []string `arg:"boolean" doc:"Keys that must be booleans."`
	Integer    []string `arg:"integer" doc:"Keys that must be integers."`
	String     []string `arg:"string" doc:"Keys that must be strings."`
	Listing    []string `arg:"listing" doc:"Keys that must be lists."`
	Dictionary []string `arg:"dictionary" doc:"Keys that must be dicts."`
	Verbose    bool     `arg:"verbose" doc:"Also list the keys that passed."`
}) (function.Plan, error) {
	pillar, err := env.Pillar(ctx)
	if err != nil {
		return function.Plan{}, err
	}
	var faults, passed string
	for _, check := range []struct {
		keys        []string
		kind, shown string
	}{
		{a.Present, "", "None"},
		{a.Boolean, "bool", "<class 'bool'>"},
		{a.Integer, "int", "<class 'int'>"},
		{a.String, "str", "(<class 'str'>,)"},
		{a.Listing, "list", "<class 'list'>"},
		{a.Dictionary, "dict", "<class 'dict'>"},
	} {
		for _, key := range check.keys {
			v, _ := value.Traverse(pillar, key, ":")
			switch kind := value.TypeName(v); {
			case v == nil:
				faults += fmt.Sprintf("Pillar key \"%s\" is missing.\n", key)
			case check.kind == "" || kind == check.kind || kind == "bool" && check.kind == "int":
				passed += fmt.Sprintf("- %s (%s)\n", key, check.shown)
			default:
				faults += fmt.Sprintf("Pillar key \"%s\" is not %s.\n", key, check.shown)
			}
		}
	}
	if faults+passed == "" {
		return function.Refused("No pillar key to check was given."), nil
	}
	outcome := function.Outcome{Verdict: verdict(faults == ""), Comment: faults}
	if a.Verbose && passed != "" {
		outcome.Comment += "Those keys passed the check:\n" + passed
	}
	return function.Plan{Outcome: outcome}, nil
}
