package postgres

import (
	"context"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

func schemas(ctx context.Context, s server) (*value.Dict, error) {
	const query = `SELECT nspname AS "Name", pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace`
	return s.described(ctx, query)
}

type schemaName struct {
	Database string `arg:"dbname,required" doc:"The database."`
	Name     string `arg:"name,required" doc:"The schema."`
}

type schema struct {
	schemaName
	stateLogin
}

type newSchema struct {
	schemaName
	Owner string `arg:"owner" doc:"The role that owns it when it is created."`
	stateLogin
}

func (a newSchema) create(ctx context.Context, env *function.Env) error {
	statement := "CREATE SCHEMA " + identifier(a.Name) + clause("AUTHORIZATION", identifier, a.Owner)
	return a.to(env, a.Database).about(a.Name).exec(ctx, statement)
}

func (a schema) drop(ctx context.Context, env *function.Env) error {
	return a.to(env, a.Database).about(a.Name).exec(ctx, "DROP SCHEMA "+identifier(a.Name))
}

func schemaList(ctx context.Context, env *function.Env, a struct {
	Database string `arg:"dbname,required" doc:"The database."`
	stateLogin
}) (*value.Dict, error) {
	return schemas(ctx, a.to(env, a.Database))
}

func schemaGet(ctx context.Context, env *function.Env, a schema) (value.Value, error) {
	all, err := schemas(ctx, a.to(env, a.Database).about(a.Name))
	return all.Get(a.Name), gone(err)
}

func schemaExists(ctx context.Context, env *function.Env, a schema) (bool, error) {
	found, err := schemaGet(ctx, env, a)
	return found != nil, err
}

func schemaCreate(ctx context.Context, env *function.Env, a newSchema) (function.Result, error) {
	return env.Succeeded(a.create(ctx, env))
}

func schemaRemove(ctx context.Context, env *function.Env, a schema) (function.Result, error) {
	return env.Succeeded(a.drop(ctx, env))
}

func planSchema(ctx context.Context, env *function.Env, a newSchema) (function.Plan, error) {
	present, err := schemaExists(ctx, env, schema{a.schemaName, a.stateLogin})
	if present || ensure.NotYet(env, err) != nil {
		return function.Unchanged("Schema %s already exists in database %s", a.Name, a.Database), err
	}
	where := " in database " + a.Database
	return ensure.Change{
		Would:   "Schema " + a.Name + " is set to be created" + where + ".",
		Done:    "Schema " + a.Name + " has been created" + where,
		Failed:  "Failed to create schema " + a.Name + where,
		Changes: value.NewDict(a.Name, "Present"),
	}.By(func(ctx context.Context) error { return a.create(ctx, env) }), nil
}

func planSchemaAbsent(ctx context.Context, env *function.Env, a schema) (function.Plan, error) {
	subject := "Schema " + a.Name
	present, err := schemaExists(ctx, env, a)
	if !present {
		return function.Unchanged("%s is not present in database %s, so it cannot be removed", subject, a.Database), err
	}
	return ensure.Change{
		Would:   subject + " is set to be removed from database " + a.Database,
		Done:    subject + " has been removed from database " + a.Database,
		Failed:  subject + " failed to be removed",
		Changes: value.NewDict(a.Name, "Absent"),
	}.By(func(ctx context.Context) error { return a.drop(ctx, env) }), nil
}
