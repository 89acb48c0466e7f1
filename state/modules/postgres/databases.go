package postgres

import (
	"context"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/proc"
	"salt/state/value"
)

func databases(ctx context.Context, s server) (*value.Dict, error) {
	return s.described(ctx, `SELECT datname AS "Name", pg_get_userbyid(datdba) AS "Owner",
		pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
		datacl AS "Access privileges", spcname AS "Tablespace"
		FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace`)
}

// placement is what can change in a database, and makeup is what cannot.
type placement struct {
	Tablespace string `arg:"tablespace,keyword" doc:"Its default tablespace."`
	Owner      string `arg:"owner,keyword" doc:"The role that owns it."`
}

type makeup struct {
	Encoding string `arg:"encoding,keyword" doc:"Its character set."`
	Collate  string `arg:"lc_collate,keyword" doc:"Its sort order."`
	Ctype    string `arg:"lc_ctype,keyword" doc:"Its classification of characters."`
	Template string `arg:"template,keyword" doc:"The database that it starts as a copy of."`
}

type recursion struct {
	Recurse bool `arg:"owner_recurse,keyword" doc:"Give a new owner all that the database holds, too."`
}

func createDatabase(name string, p placement, m makeup) string {
	return "CREATE DATABASE " + identifier(name) +
		clause("TABLESPACE", identifier, p.Tablespace) +
		clause("OWNER", identifier, p.Owner) +
		clause("TEMPLATE", identifier, m.Template) +
		clause("ENCODING", literal, m.Encoding) +
		clause("LC_COLLATE", literal, m.Collate) +
		clause("LC_CTYPE", literal, m.Ctype)
}

// dropDatabase ends the sessions first. From version 13 the server can also keep new ones out meanwhile.
func dropDatabase(name string) string {
	return catalogOnly + "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = " + literal(name) +
		" AND pid <> pg_backend_pid();\nSELECT " + literal("DROP DATABASE "+identifier(name)) +
		" || CASE WHEN current_setting('server_version_num')::int >= 130000 THEN ' (FORCE)' ELSE '' END \\gexec\n"
}

func (p placement) alter(ctx context.Context, s server, name string, recurse bool) error {
	alter := "ALTER DATABASE " + identifier(name)
	var statements []string
	if p.Owner != "" && recurse {
		if _, err := s.giveAway(ctx, name, p.Owner); err != nil {
			return err
		}
	} else if p.Owner != "" {
		statements = append(statements, alter+" OWNER TO "+identifier(p.Owner))
	}
	if p.Tablespace != "" {
		statements = append(statements, alter+" SET TABLESPACE "+identifier(p.Tablespace))
	}
	return s.exec(ctx, statements...)
}

// contents lists what a database's users made. An extension keeps its own, and a column's sequence follows its table.
const contents = `SELECT kind, name FROM (
	SELECT 'SCHEMA' AS kind, quote_ident(nspname) AS name, oid AS space, tableoid AS class, oid FROM pg_namespace
	UNION ALL SELECT 'TABLE', oid::regclass::text, relnamespace, tableoid, oid FROM pg_class
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
	UNION ALL SELECT 'ROUTINE', oid::regprocedure::text, pronamespace, tableoid, oid FROM pg_proc
	UNION ALL SELECT 'TYPE', oid::regtype::text, typnamespace, tableoid, oid FROM pg_type
		WHERE typtype IN ('d', 'e', 'r') OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')) o
	WHERE space IN (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.class AND objid = o.oid
		AND (deptype = 'e' OR deptype IN ('a', 'i') AND refobjsubid > 0))`

func (s server) giveAway(ctx context.Context, database, owner string) (proc.Result, error) {
	s.Database = database
	ownerTo := " OWNER TO " + identifier(owner)
	return s.run(ctx, catalogOnly+"BEGIN;\nALTER DATABASE "+identifier(database)+ownerTo+";\n"+
		"SELECT 'ALTER ' || kind || ' ' || name || "+literal(ownerTo)+" FROM ("+contents+") c \\gexec\nCOMMIT;\n")
}

func dbCreate(ctx context.Context, env *function.Env, a struct {
	named
	placement
	makeup
}) (function.Result, error) {
	return env.Succeeded(a.server(env).exec(ctx, createDatabase(a.Name, a.placement, a.makeup)))
}

func dbAlter(ctx context.Context, env *function.Env, a struct {
	named
	placement
	recursion
}) (function.Result, error) {
	return env.Succeeded(a.alter(ctx, a.server(env), a.Name, a.Recurse))
}

func dbRemove(ctx context.Context, env *function.Env, a named) (bool, error) {
	return true, a.server(env).exec(ctx, dropDatabase(a.Name))
}

func ownerTo(ctx context.Context, env *function.Env, a struct {
	Name  string `arg:"dbname,required" doc:"The database."`
	Owner string `arg:"ownername,required" doc:"The new owner."`
	connection
}) (*value.Dict, error) {
	result, err := a.server(env).giveAway(ctx, a.Name, a.Owner)
	return report(result), err
}

// report is the form in which Salt returns a command's result.
func report(r proc.Result) *value.Dict {
	stdout, stderr := strings.TrimSpace(r.Stdout), strings.TrimSpace(r.Stderr)
	return value.NewDict("pid", r.PID, "retcode", r.Exit, "stdout", stdout, "stderr", stderr)
}

// sameSpelling holds en_US.UTF-8 and en_US.utf8 to be one locale, as the C library does.
func sameSpelling(wanted, present string) bool {
	plain := strings.NewReplacer("-", "", "_", "")
	return wanted == "" || strings.EqualFold(plain.Replace(wanted), plain.Replace(present))
}

func planDatabase(ctx context.Context, env *function.Env, a struct {
	stateArgs
	placement
	makeup
	recursion
}) (function.Plan, error) {
	s := a.server(env)
	all, err := databases(ctx, s)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	present := all.Dict(a.Name)
	if present == nil {
		create := func(ctx context.Context) error { return s.exec(ctx, createDatabase(a.Name, a.placement, a.makeup)) }
		return ensure.Change{
			Would:   "Database " + a.Name + " is set to be created",
			Done:    "The database " + a.Name + " has been created",
			Failed:  "Failed to create database " + a.Name,
			Changes: value.NewDict(a.Name, "Present"),
		}.By(create), nil
	}
	if strings.EqualFold(a.Encoding, "unicode") {
		a.Encoding = "UTF8"
	}
	for column, wanted := range map[string]string{"Encoding": a.Encoding, "Collate": a.Collate, "Ctype": a.Ctype} {
		if !sameSpelling(wanted, present.Text(column)) {
			return function.Refused("Database %s has wrong parameters which couldn't be changed on fly.", a.Name), nil
		}
	}
	if a.Owner == present.Text("Owner") {
		a.Owner = ""
	}
	if a.Tablespace == present.Text("Tablespace") {
		a.Tablespace = ""
	}
	if a.placement == (placement{}) {
		return function.Unchanged("Database %s is already present", a.Name), nil
	}
	return ensure.Change{
		Would:   "Database " + a.Name + " exists, but parameters need to be changed",
		Done:    "Parameters for database " + a.Name + " have been changed",
		Failed:  "Failed to change parameters for database " + a.Name,
		Changes: value.NewDict(a.Name, "Parameters changed"),
	}.By(func(ctx context.Context) error { return a.alter(ctx, s, a.Name, a.Recurse) }), nil
}

func planDatabaseAbsent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	return planDrop(ctx, a.server(env), databases, "Database", a.Name, dropDatabase(a.Name))
}
