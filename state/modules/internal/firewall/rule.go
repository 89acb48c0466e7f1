package firewall

import (
	"context"
	"fmt"

	"salt/state/function"
	"salt/state/value"
)

// Operation is what a state does with its rule.
type Operation int

// The operations.
const (
	Append Operation = iota
	Insert
	Delete
)

// Rule is a rule in its chain. To delete by position alone, it has no words.
type Rule struct {
	Chain    string
	Position *int
	Words    []string
	// Shown is the whole command, for comments.
	Shown string
}

// wording is what Salt says of one kind of rule state.
type wording struct{ already, pending, done, saved string }

func (t Target) wording(operation Operation, shown string) wording {
	can := t.Abilities()
	subject, family := can.Program+" rule for "+t.Name, " for "+can.Family
	saved := " and saved " + can.Program + " rule " + t.Name + family + "\n" + shown + "\n"
	detail := family + " (" + shown + ")"
	switch operation {
	case Delete:
		return wording{
			already: subject + " already absent" + detail, pending: subject + " needs to be deleted" + detail,
			done: "Delete " + subject + " " + shown, saved: "Deleted" + saved,
		}
	case Append:
		detail = " (" + shown + ")" + family
	}
	return wording{
		already: subject + " already set" + detail, pending: subject + " needs to be set" + detail,
		done: "Set " + subject + " to: " + shown + family, saved: "Set" + saved,
	}
}

// PlanRule adds a rule that is missing, or deletes one that is there.
func (t Target) PlanRule(ctx context.Context, operation Operation, rule Rule, s Saving) (function.Plan, error) {
	can := t.Abilities()
	switch {
	case rule.Chain == "":
		return function.Refused("Error: Chain needs to be specified"), nil
	case rule.Position != nil && *rule.Position < 0 && !can.CountsFromEnd:
		return function.Refused("%s has no positions that count from the end; use append", can.Program), nil
	}
	words := t.wording(operation, rule.Shown)
	byPosition := operation == Delete && len(rule.Words) == 0 && rule.Position != nil
	if !byPosition || can.StablePositions {
		present, err := t.HasRule(ctx, rule)
		if err != nil {
			return function.Plan{}, err
		}
		if present != (operation == Delete) {
			return t.planSaving(ctx, s, words.already, rule.Shown)
		}
	}
	return function.Pending(words.pending, nil, func(ctx context.Context) (function.Outcome, error) {
		changed, err := t.Change(ctx, operation, rule)
		if err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to change %s rule for %s.\nAttempted rule was %s\n%w",
				can.Program, t.Name, rule.Shown, err)
		}
		said, err := t.saveIfWanted(ctx, s)
		switch {
		case !changed:
			return function.Done(words.already, nil), err
		case s.wanted():
			return function.Done(words.saved+said, value.NewDict("locale", t.Name)), err
		}
		return function.Done(words.done, value.NewDict("locale", t.Name)), err
	}), nil
}

// planSaving is for a rule that is as it should be, though perhaps not in the saved file.
func (t Target) planSaving(ctx context.Context, s Saving, already, shown string) (function.Plan, error) {
	if !s.wanted() {
		return function.Unchanged("%s", already), nil
	}
	file, text, err := t.Unsaved(ctx, s.path())
	if err != nil || text == "" {
		return function.Unchanged("%s", already), err
	}
	save := func(ctx context.Context) (function.Outcome, error) {
		can := t.Abilities()
		said, err := t.saveIfWanted(ctx, s)
		comment := fmt.Sprintf("%s\nSaved %s rule %s for %s\n%s\n%s",
			already, can.Program, t.Name, can.Family, shown, said)
		return function.Done(comment, nil), err
	}
	return function.Pending(already+"\nThe rules need to be saved to "+file, nil, save), nil
}
