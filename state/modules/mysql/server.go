package mysql

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

func showing(query string) func(context.Context, *function.Env, connection) ([]*value.Dict, error) {
	return func(ctx context.Context, env *function.Env, c connection) ([]*value.Dict, error) {
		return c.rows(ctx, env, query)
	}
}

func version(ctx context.Context, env *function.Env, c connection) (string, error) {
	row, err := first(c.rows(ctx, env, "SELECT VERSION() AS version"))
	return row.Text("version"), err
}

func (s session) isMariaDB(ctx context.Context) (bool, error) {
	row, err := first(s.rows(ctx, "SELECT VERSION() AS version"))
	return strings.Contains(row.Text("version"), "MariaDB"), err
}

func status(ctx context.Context, env *function.Env, c connection) (*value.Dict, error) {
	rows, err := c.rows(ctx, env, "SHOW STATUS")
	counters := value.NewDict()
	for _, row := range rows {
		counters.Set(row.Get("Variable_name"), row.Get("Value"))
	}
	return counters, err
}

// renamed returns the row of a statement that MySQL 8.4 knows only by a newer name, or an empty list.
func (c connection) renamed(ctx context.Context, env *function.Env, older, newer string) (value.Value, error) {
	const syntaxError = 1064
	row, err := first(c.rows(ctx, env, older))
	if fault, ok := errors.AsType[serverError](err); ok && fault.Number == syntaxError {
		row, err = first(c.rows(ctx, env, newer))
	}
	if row == nil {
		return value.NewList(), err
	}
	return row, err
}

func masterStatus(ctx context.Context, env *function.Env, c connection) (value.Value, error) {
	return c.renamed(ctx, env, "SHOW MASTER STATUS", "SHOW BINARY LOG STATUS")
}

func slaveStatus(ctx context.Context, env *function.Env, c connection) (value.Value, error) {
	return c.renamed(ctx, env, "SHOW SLAVE STATUS", "SHOW REPLICA STATUS")
}

func slaveLag(ctx context.Context, env *function.Env, c connection) (value.Value, error) {
	described, err := slaveStatus(ctx, env, c)
	replica, isReplica := described.(*value.Dict)
	switch {
	case !isReplica:
		return -1, err
	case replica.Get("Slave_IO_Running") == "Yes":
		return replica.Get("Seconds_Behind_Master"), nil
	case replica.Get("Replica_IO_Running") == "Yes":
		return replica.Get("Seconds_Behind_Source"), nil
	}
	return -2, nil
}

const plugins = "SELECT PLUGIN_NAME AS name, PLUGIN_STATUS AS status FROM information_schema.PLUGINS"

type plugin struct {
	Name string `arg:"name,required" doc:"The plugin."`
	connection
}

func pluginsList(ctx context.Context, env *function.Env, c connection) ([]*value.Dict, error) {
	return c.rows(ctx, env, plugins)
}

func pluginStatus(ctx context.Context, env *function.Env, a plugin) (string, error) {
	row, err := first(a.rows(ctx, env, plugins+" WHERE PLUGIN_NAME = "+literal(a.Name)))
	return row.Text("status"), err
}

func pluginAdd(ctx context.Context, env *function.Env, a struct {
	plugin
	Library string `arg:"soname" doc:"Its library; the default is NAME.so."`
}) (function.Result, error) {
	state, err := pluginStatus(ctx, env, a.plugin)
	if err == nil && state == "" {
		err = a.exec(ctx, env, "INSTALL PLUGIN "+identifier(a.Name)+" SONAME "+literal(cmp.Or(a.Library, a.Name+".so")))
	}
	return succeeded(env, err)
}

func pluginRemove(ctx context.Context, env *function.Env, a plugin) (function.Result, error) {
	state, err := pluginStatus(ctx, env, a)
	if state != "" {
		err = a.exec(ctx, env, "UNINSTALL PLUGIN "+identifier(a.Name))
	}
	return succeeded(env, err)
}

func quoteIdentifier(_ context.Context, _ *function.Env, a struct {
	Name      string `arg:"identifier,required" doc:"The name."`
	ForGrants bool   `arg:"for_grants" doc:"Also escape _, which is a wildcard in a GRANT."`
}) (string, error) {
	if a.ForGrants {
		return identifier(strings.ReplaceAll(a.Name, "_", `\_`)), nil
	}
	return identifier(a.Name), nil
}
