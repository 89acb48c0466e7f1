package rabbitmq

import (
	"context"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

type vhost struct {
	Vhost string `arg:"vhost,required" doc:"The virtual host."`
	runas
}

func listVhosts(ctx context.Context, env *function.Env, r runas) ([]value.Value, error) {
	vhosts, err := r.list(ctx, env, "name", on("list_vhosts"))
	return vhosts.Keys(), err
}

func vhostExists(ctx context.Context, env *function.Env, a named) (bool, error) {
	names, err := listVhosts(ctx, env, a.runas)
	return value.Contains(names, a.Name), err
}

func addVhost(ctx context.Context, env *function.Env, a vhost) (*value.Dict, error) {
	return a.said(ctx, env, "Added", on("add_vhost", a.Vhost))
}

func deleteVhost(ctx context.Context, env *function.Env, a vhost) (*value.Dict, error) {
	return a.said(ctx, env, "Deleted", on("delete_vhost", a.Vhost))
}

func planVhost(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	subject := "Virtual Host '" + a.Name + "'"
	if present, err := vhostExists(ctx, env, a); present || ensure.NotYet(env, err) != nil {
		return function.Unchanged("%s already exists.", subject), err
	}
	changes := value.NewDict("old", "", "new", a.Name)
	return a.pending(env, subject+" will be created.", "", changes, on("add_vhost", a.Name)), nil
}

func planVhostAbsent(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	subject := "Virtual Host '" + a.Name + "'"
	if present, err := vhostExists(ctx, env, a); !present {
		return function.Unchanged("%s is not present.", subject), err
	}
	changes := value.NewDict("new", "", "old", a.Name)
	return a.pending(env, subject+" will be removed.", "", changes, on("delete_vhost", a.Name)), nil
}

type queueColumns struct {
	Columns []string `arg:"*" doc:"What to show of each queue; the default is its number of messages."`
}

func listQueuesVhost(ctx context.Context, env *function.Env, a struct {
	vhost
	queueColumns
}) (*value.Dict, error) {
	return a.queues(ctx, env, a.vhost)
}

func listQueues(ctx context.Context, env *function.Env, a struct {
	runas
	queueColumns
}) (*value.Dict, error) {
	return a.queues(ctx, env, vhost{"/", a.runas})
}

func (q queueColumns) queues(ctx context.Context, env *function.Env, of vhost) (*value.Dict, error) {
	if len(q.Columns) == 0 {
		q.Columns = []string{"name", "messages"}
	}
	queues, err := of.list(ctx, env, q.Columns[0], on("list_queues", q.Columns...).in(of.Vhost))
	for _, name := range queues.Keys() {
		cells := value.NewList()
		for _, cell := range queues.Dict(name).All() {
			cells.Append(value.Str(cell))
		}
		queues.Set(name, cells)
	}
	return queues, err
}
