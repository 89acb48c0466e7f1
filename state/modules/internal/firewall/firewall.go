// Package firewall plans the states that iptables and nftables share, over a Backend for each.
// Only the back end decides whether a rule is present, and a plan asks it without changing anything.
package firewall

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// Backend is one table of one firewall program.
type Backend interface {
	Abilities() Abilities

	HasChain(ctx context.Context, chain string) (bool, error)
	RemoveChain(ctx context.Context, chain string) error
	// Policy returns "" for a chain that has none.
	Policy(ctx context.Context, chain string) (string, error)
	SetPolicy(ctx context.Context, chain, policy string) error

	// HasRules and Flush take "" for every chain.
	HasRules(ctx context.Context, chain string) (bool, error)
	Flush(ctx context.Context, chain string) error

	HasRule(ctx context.Context, rule Rule) (bool, error)
	// Change reports false if there turned out to be nothing to do.
	Change(ctx context.Context, operation Operation, rule Rule) (bool, error)

	// Unsaved returns the file for the next boot, by default the system's, and what it should hold if it does not.
	Unsaved(ctx context.Context, path string) (file, text string, err error)
}

// Abilities is what sets one back end apart from another.
type Abilities struct {
	// Program, Table and Family name it in comments.
	Program, Table, Family string
	// CountsFromEnd is set if a position below zero counts from the end of the chain.
	CountsFromEnd bool
	// StablePositions is set if a rule keeps its position when others go, so that deleting by position settles.
	StablePositions bool
}

// Target is a state's name, and the back end that it concerns.
type Target struct {
	Backend
	Env  *function.Env
	Name string
}

// Command is a plan to do one thing.
func (t Target) Command(pending, done string, run func(context.Context) error) function.Plan {
	return function.Pending(pending, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := run(ctx); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(done, value.NewDict("locale", t.Name)), nil
	})
}

// PlanChainPresent has add make the chain of the state's name, if it is missing.
func (t Target) PlanChainPresent(ctx context.Context, add func(context.Context) error) (function.Plan, error) {
	can := t.Abilities()
	chain := can.Program + " " + t.Name + " chain"
	if present, err := t.HasChain(ctx, t.Name); err != nil || present {
		return function.Unchanged("%s is already exist in %s table for %s", chain, can.Table, can.Family), err
	}
	subject := chain + " in " + can.Table + " table "
	return t.Command(subject+"needs to be set for "+can.Family, subject+"create success for "+can.Family, add), nil
}

// PlanChainAbsent empties and removes the chain of the state's name.
func (t Target) PlanChainAbsent(ctx context.Context) (function.Plan, error) {
	can := t.Abilities()
	chain := can.Program + " " + t.Name + " chain"
	if present, err := t.HasChain(ctx, t.Name); err != nil || !present {
		return function.Unchanged("%s is already absent in %s table for %s", chain, can.Table, can.Family), err
	}
	remove := func(ctx context.Context) error {
		if err := t.Flush(ctx, t.Name); err != nil {
			return err
		}
		return t.RemoveChain(ctx, t.Name)
	}
	subject := chain + " in " + can.Table + " table "
	return t.Command(subject+"needs to be removed "+can.Family, subject+"delete success for "+can.Family, remove), nil
}

// PlanFlush empties a chain, or with "" the table.
func (t Target) PlanFlush(ctx context.Context, chain string) (function.Plan, error) {
	can := t.Abilities()
	rules := fmt.Sprintf("%s rules in %s table %s chain %s family", can.Program, can.Table, chain, can.Family)
	if some, err := t.HasRules(ctx, chain); err != nil || !some {
		return function.Unchanged("There are no %s", rules), err
	}
	flush := func(ctx context.Context) error { return t.Flush(ctx, chain) }
	return t.Command(rules+" needs to be flushed", "Flush "+rules, flush), nil
}

// PolicyArgs is the arguments of set_policy.
type PolicyArgs struct {
	Chain  string `arg:"chain,required" doc:"The chain."`
	Policy string `arg:"policy,required" doc:"ACCEPT or DROP."`
	Saving
}

// PlanPolicy sets what becomes of a packet that no rule decides.
func (t Target) PlanPolicy(ctx context.Context, a PolicyArgs) (function.Plan, error) {
	can := t.Abilities()
	subject := fmt.Sprintf("%s default policy for chain %s on table %s for %s ",
		can.Program, a.Chain, can.Table, can.Family)
	current, err := t.Policy(ctx, a.Chain)
	if err != nil || strings.EqualFold(current, a.Policy) {
		return function.Unchanged("%salready set to %s", subject, a.Policy), err
	}
	verb := "Set"
	if a.wanted() {
		verb = "Set and saved"
	}
	done := fmt.Sprintf("%s default policy for %s to %s family %s", verb, a.Chain, a.Policy, can.Family)
	return t.Command(subject+"needs to be set to "+a.Policy, done, func(ctx context.Context) error {
		if err := t.SetPolicy(ctx, a.Chain, a.Policy); err != nil {
			return err
		}
		_, err := t.saveIfWanted(ctx, a.Saving)
		return err
	}), nil
}
