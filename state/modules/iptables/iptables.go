// Package iptables manages firewall rules, chains and policies through iptables and ip6tables.
// Only iptables itself decides whether a rule is present.
package iptables

import (
	"context"

	"salt/state/function"
	"salt/state/modules/internal/firewall"
)

// Module returns the iptables functions and states.
func Module() function.Module {
	return function.Module{Name: "iptables", Functions: functions(), States: []function.State{
		function.DefineState("append", "Add a rule to the end of a chain.", planRules(firewall.Append)),
		function.DefineState("insert", "Add a rule at a position in a chain.", planRules(firewall.Insert)),
		function.DefineState("delete", "Delete a rule; by position, every time.", planRules(firewall.Delete)),
		function.DefineState("chain_present", "Make a chain.", planChainPresent),
		function.DefineState("chain_absent", "Empty and remove a chain.", planChainAbsent),
		function.DefineState("set_policy", "Set the policy of a built-in chain.", planPolicy),
		function.DefineState("flush", "Empty a chain or a table.", planFlush),
	}}
}

type inTable struct {
	Table string `arg:"table" default:"filter" doc:"The table."`
}

type inFamily struct {
	Family string `arg:"family" default:"ipv4" doc:"ipv4 or ipv6."`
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

func planChainPresent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	add := func(ctx context.Context) error { return a.table(env).do(ctx, "-N", a.Name) }
	return a.target(env).PlanChainPresent(ctx, add)
}

func planChainAbsent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	return a.target(env).PlanChainAbsent(ctx)
}

func planFlush(ctx context.Context, env *function.Env, a struct {
	stateArgs
	Chain string `arg:"chain" doc:"The chain; by default all."`
}) (function.Plan, error) {
	return a.target(env).PlanFlush(ctx, a.Chain)
}

func planPolicy(ctx context.Context, env *function.Env, a struct {
	stateArgs
	firewall.PolicyArgs
}) (function.Plan, error) {
	return a.target(env).PlanPolicy(ctx, a.PolicyArgs)
}
