// Package nftables manages tables, chains and rules through nft.
// A rule is added once, however differently nft prints it, and no value can begin another command.
package nftables

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"salt/state/function"
	"salt/state/modules/internal/firewall"
	"salt/state/need"
	"salt/state/value"
)

// Module returns the nftables functions and states.
func Module() function.Module {
	return function.Module{Name: "nftables", Functions: functions(), States: []function.State{
		function.DefineState("table_present", "Make a table.", planTablePresent),
		function.DefineState("table_absent", "Remove a table, with all that it holds.", planTableAbsent),
		function.DefineState("chain_present", "Make a chain.", planChainPresent),
		function.DefineState("chain_absent", "Empty and remove a chain.", planChainAbsent),
		function.DefineState("append", "Add a rule to the end of a chain.", planRule(firewall.Append, "add")),
		function.DefineState("insert", "Add a rule before another, or first.", planRule(firewall.Insert, "insert")),
		function.DefineState("delete", "Delete a rule.", planRule(firewall.Delete, "delete")),
		function.DefineState("set_policy", "Set the policy of a chain that has a hook.", planPolicy),
		function.DefineState("flush", "Empty a chain or a table.", planFlush),
	}}
}

type inTable struct {
	Table string `arg:"table" default:"filter" doc:"The table."`
}

type inFamily struct {
	Family string `arg:"family" default:"ipv4" doc:"ipv4, ipv6, inet, arp, bridge or netdev."`
}

type stateArgs struct {
	Name string `arg:"name,required" doc:"The chain for chain_present and chain_absent; else any name."`
	inTable
	inFamily
}

func (a stateArgs) table(env *function.Env) table { return table{env, a.Table, a.Family} }

func (a stateArgs) target(env *function.Env) firewall.Target {
	return firewall.Target{Backend: a.table(env), Env: env, Name: a.Name}
}

type tableArgs struct {
	Name string `arg:"name,required" doc:"The table."`
	inFamily
}

func (a tableArgs) plan(env *function.Env, command, deed string) function.Plan {
	whole := stateArgs{a.Name, inTable{a.Name}, a.inFamily}
	subject, family := "nftables table "+a.Name, " in family "+a.Family
	run := func(ctx context.Context) error { return whole.table(env).do(ctx, command, "") }
	return whole.target(env).Command(subject+" would be "+deed+family, subject+" successfully "+deed+family, run)
}

func planTablePresent(ctx context.Context, env *function.Env, a tableArgs) (function.Plan, error) {
	if found, err := (table{env, a.Name, a.Family}).list(ctx, ""); err != nil || found.exists {
		return function.Unchanged("nftables table %s already exists in family %s", a.Name, a.Family), err
	}
	return a.plan(env, "add table", "created"), nil
}

func planTableAbsent(ctx context.Context, env *function.Env, a tableArgs) (function.Plan, error) {
	if found, err := (table{env, a.Name, a.Family}).list(ctx, ""); err != nil || !found.exists {
		return function.Unchanged("nftables table %s is already absent from family %s", a.Name, a.Family), err
	}
	return a.plan(env, "delete table", "deleted"), nil
}

// hooking is the arguments that make a chain one that packets enter.
type hooking struct {
	Type     string `arg:"table_type" doc:"Its type: filter, nat or route."`
	Hook     string `arg:"hook" doc:"Its hook, such as input."`
	Priority string `arg:"priority" doc:"Its priority among the chains of that hook."`
}

func (h hooking) addChain(ctx context.Context, t table, chain string) error {
	if h == (hooking{}) {
		return t.do(ctx, "add chain", chain)
	}
	if h.Type == "" || h.Hook == "" || h.Priority == "" {
		return errors.New("table_type, hook and priority are all required")
	}
	hook := fmt.Sprintf("type %s hook %s priority %s", h.Type, h.Hook, h.Priority)
	if err := checkStatement(hook); err != nil {
		return err
	}
	return t.do(ctx, "add chain", chain, "{ "+hook+"; }")
}

func planChainPresent(ctx context.Context, env *function.Env, a struct {
	stateArgs
	hooking
}) (function.Plan, error) {
	add := func(ctx context.Context) error { return a.addChain(ctx, a.table(env), a.Name) }
	return a.target(env).PlanChainPresent(ctx, add)
}

func planChainAbsent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	return a.target(env).PlanChainAbsent(ctx)
}

type ruleArgs struct {
	stateArgs
	Chain    string `arg:"chain" doc:"The chain."`
	Position *int   `arg:"position" doc:"For insert and delete: a rule's handle."`
	firewall.Saving
	ruleOptions
}

type rulePlanner = func(context.Context, *function.Env, ruleArgs) (function.Plan, error)

func planRule(operation firewall.Operation, verb string) rulePlanner {
	return func(ctx context.Context, env *function.Env, a ruleArgs) (function.Plan, error) {
		text, err := a.build(a.table(env))
		if err != nil {
			return function.Plan{}, err
		}
		rule := firewall.Rule{Chain: a.Chain, Position: a.Position}
		rule.Shown = a.table(env).show(verb, a.Chain, a.Position, text)
		if text != "" {
			rule.Words = []string{text}
		}
		return a.target(env).PlanRule(ctx, operation, rule, a.Saving)
	}
}

func planPolicy(ctx context.Context, env *function.Env, a struct {
	stateArgs
	firewall.PolicyArgs
	File string `arg:"save_filename" doc:"With save, the file."`
}) (function.Plan, error) {
	if value.Truthy(a.Save) && a.File != "" {
		a.Save = a.File
	}
	return a.target(env).PlanPolicy(ctx, a.PolicyArgs)
}

func planFlush(ctx context.Context, env *function.Env, a struct {
	stateArgs
	Chain   string `arg:"chain" doc:"The chain; by default all."`
	MayLack bool   `arg:"ignore_absence" doc:"Succeed if there is no such table or chain."`
}) (function.Plan, error) {
	found, err := a.table(env).list(ctx, a.Chain)
	switch {
	case err != nil:
		return function.Plan{}, err
	case !found.exists && !a.MayLack:
		return function.Plan{}, need.Missing("nftables", cmp.Or(a.Chain, a.Table),
			"Failed to flush %s in family %s, it does not exist.", a.table(env).subject(a.Chain), a.Family)
	}
	return a.target(env).PlanFlush(ctx, a.Chain)
}
