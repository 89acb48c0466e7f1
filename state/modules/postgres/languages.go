package postgres

import (
	"context"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

func languages(ctx context.Context, s server) (*value.Dict, error) {
	all, err := s.described(ctx, `SELECT lanname AS "Name" FROM pg_language`)
	for _, name := range all.Keys() {
		all.Set(name, name)
	}
	return all, err
}

// Since PostgreSQL 9.1 a language comes as the extension of the same name.
func createLanguage(name string) string { return "CREATE EXTENSION " + identifier(name) }

func dropLanguage(name string) string {
	return "DROP EXTENSION IF EXISTS " + identifier(name) + ";\nDROP LANGUAGE IF EXISTS " + identifier(name)
}

// inDatabase is a connection whose database comes first.
type inDatabase struct {
	Database string `arg:"maintenance_db,required" doc:"The database."`
	User     string `arg:"user" doc:"The role to connect as; the default is postgres.user."`
	Host     string `arg:"host" doc:"The server, or its socket's folder; the default is postgres.host."`
	Port     string `arg:"port" doc:"The port; the default is postgres.port."`
	Password string `arg:"password" doc:"The password to connect with; the default is postgres.pass."`
	runas
}

func (d inDatabase) server(env *function.Env) server {
	return server{env: env, login: login{d.User, d.Host, d.Port, d.Database, d.Password}, account: d.Account}
}

type language struct {
	Name string `arg:"name,required" doc:"The language, such as plperl."`
	inDatabase
}

func languageList(ctx context.Context, env *function.Env, a inDatabase) (*value.Dict, error) {
	return languages(ctx, a.server(env))
}

func languageExists(ctx context.Context, env *function.Env, a language) (bool, error) {
	all, err := languages(ctx, a.server(env))
	return all.Has(a.Name), err
}

func languageCreate(ctx context.Context, env *function.Env, a language) (function.Result, error) {
	return env.Succeeded(a.server(env).exec(ctx, createLanguage(a.Name)))
}

func languageRemove(ctx context.Context, env *function.Env, a language) (function.Result, error) {
	present, err := languageExists(ctx, env, a)
	if !present {
		return function.Result{Value: false}, err
	}
	return env.Succeeded(a.server(env).exec(ctx, dropLanguage(a.Name)))
}

func planLanguage(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	all, err := languages(ctx, a.server(env))
	if all.Has(a.Name) || ensure.NotYet(env, err) != nil {
		return function.Unchanged("Language %s is already installed", a.Name), err
	}
	return ensure.Change{
		Would:   "Language " + a.Name + " is set to be installed",
		Done:    "Language " + a.Name + " has been installed",
		Failed:  "Failed to install language " + a.Name,
		Changes: value.NewDict(a.Name, "Present"),
	}.By(func(ctx context.Context) error { return a.server(env).exec(ctx, createLanguage(a.Name)) }), nil
}

func planLanguageAbsent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	plan, err := planDrop(ctx, a.server(env), languages, "Language", a.Name, dropLanguage(a.Name))
	if plan.Apply == nil {
		plan = function.Unchanged("Language %s is not present so it cannot be removed", a.Name)
	}
	return plan, err
}
