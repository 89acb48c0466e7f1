package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// policies returns those of one virtual host, which has none if it does not exist.
func (v vhost) policies(ctx context.Context, env *function.Env) (*value.Dict, error) {
	rows, err := v.list(ctx, env, "name", on("list_policies").in(v.Vhost))
	if exited(err, badData) {
		return nil, nil
	}
	for _, name := range rows.Keys() {
		row := rows.Dict(name)
		definition, _ := definitionText(row.Get("definition")) // it came as JSON
		rows.Set(name, value.NewDict(
			"pattern", row.Text("pattern"), "apply_to", row.Text("apply-to"),
			"definition", definition, "priority", row.Text("priority")))
	}
	return rows, err
}

func definitionText(definition value.Value) (string, error) {
	if text, ok := definition.(string); ok {
		return text, nil
	}
	return value.JSON(definition, value.JSONStyle{})
}

func listPolicies(ctx context.Context, env *function.Env, a struct {
	Vhost string `arg:"vhost" default:"/" doc:"The virtual host."`
	runas
}) (*value.Dict, error) {
	policies, err := vhost(a).policies(ctx, env)
	if policies.Len() == 0 {
		return value.NewDict(), err
	}
	return value.NewDict(a.Vhost, policies), nil
}

type policyName struct {
	Vhost string `arg:"vhost,required" doc:"The virtual host."`
	Name  string `arg:"name,required" doc:"The policy."`
}

type existingPolicy struct {
	policyName
	runas
}

type policy struct {
	Pattern    string      `arg:"pattern,required" doc:"A regex of the queues or exchanges that it is for."`
	Definition value.Value `arg:"definition,required" doc:"Its settings, as a dict or as JSON."`
	Priority   int         `arg:"priority" doc:"Of the policies that match, the highest applies."`
	runas
	ApplyTo string `arg:"apply_to" doc:"queues, exchanges or all."`
}

func (p policy) call(name policyName) (call, error) {
	definition, err := definitionText(p.Definition)
	c := on("set_policy", name.Name, p.Pattern, definition).in(name.Vhost)
	c.options = append(c.options, "--priority="+strconv.Itoa(p.Priority))
	if p.ApplyTo != "" {
		c.options = append(c.options, "--apply-to="+p.ApplyTo)
	}
	return c, err
}

func policyExists(ctx context.Context, env *function.Env, a existingPolicy) (bool, error) {
	policies, err := vhost{a.Vhost, a.runas}.policies(ctx, env)
	return policies.Has(a.Name), err
}

func setPolicy(ctx context.Context, env *function.Env, a struct {
	policyName
	policy
}) (*value.Dict, error) {
	c, err := a.call(a.policyName)
	if err != nil {
		return nil, err
	}
	return a.said(ctx, env, "Set", c)
}

func deletePolicy(ctx context.Context, env *function.Env, a existingPolicy) (*value.Dict, error) {
	return a.said(ctx, env, "Deleted", on("clear_policy", a.Name).in(a.Vhost))
}

type policyState struct {
	Name  string `arg:"name,required" doc:"The policy."`
	Vhost string `arg:"vhost" default:"/" doc:"The virtual host."`
}

func (p policy) differences(present *value.Dict) ([]string, error) {
	text, err := definitionText(p.Definition)
	if err != nil {
		return nil, err
	}
	wanted, err := value.ParseJSON([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("'definition' is not JSON: %w", err)
	}
	var updates []string
	if p.Pattern != present.Text("pattern") {
		updates = append(updates, "Pattern")
	}
	if definition, _ := value.ParseJSON([]byte(present.Text("definition"))); !value.Equal(definition, wanted) {
		updates = append(updates, "Definition")
	}
	if p.ApplyTo != "" && p.ApplyTo != present.Text("apply_to") {
		updates = append(updates, "Applyto")
	}
	if strconv.Itoa(p.Priority) != present.Text("priority") {
		updates = append(updates, "Priority")
	}
	return updates, nil
}

func planPolicy(ctx context.Context, env *function.Env, a struct {
	policyState
	policy
}) (function.Plan, error) {
	policies, err := vhost{a.Vhost, a.runas}.policies(ctx, env)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	present, subject := policies.Dict(a.Name), "Policy "+a.Vhost+" "+a.Name
	updates, err := a.differences(present)
	if len(updates) == 0 {
		return function.Unchanged("%s is already present", subject), err
	}
	would, changes := subject+" is set to be created", value.NewDict("old", value.NewDict(), "new", a.Name)
	if present != nil {
		would, changes = subject+" is set to be updated", value.NewDict("old", present, "new", value.Strings(updates))
		a.ApplyTo = cmp.Or(a.ApplyTo, present.Text("apply_to"))
	}
	c, err := a.call(policyName{a.Vhost, a.Name})
	return a.pending(env, would, "", changes, c), err
}

func planPolicyAbsent(ctx context.Context, env *function.Env, a struct {
	policyState
	runas
}) (function.Plan, error) {
	subject := "Policy '" + a.Vhost + " " + a.Name + "'"
	if present, err := policyExists(ctx, env, existingPolicy{policyName{a.Vhost, a.Name}, a.runas}); !present {
		return function.Unchanged("%s is not present.", subject), err
	}
	changes := value.NewDict("new", "", "old", a.Name)
	return a.pending(env, subject+" will be removed.", "Deleted", changes, on("clear_policy", a.Name).in(a.Vhost)), nil
}
