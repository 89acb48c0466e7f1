package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

type database struct {
	Name string `arg:"name,required" doc:"The database."`
	connection
}

type databaseArgs struct {
	database
	CharacterSet string `arg:"character_set" doc:"Its default character set."`
	Collation    string `arg:"collate" doc:"Its default collation."`
}

func (a databaseArgs) statement(verb string) string {
	statement := verb + " DATABASE " + identifier(a.Name)
	if a.CharacterSet != "" {
		statement += " CHARACTER SET " + literal(a.CharacterSet)
	}
	if a.Collation != "" {
		statement += " COLLATE " + literal(a.Collation)
	}
	return statement
}

func dbList(ctx context.Context, env *function.Env, c connection) ([]string, error) {
	return column(c.rows(ctx, env, "SHOW DATABASES"))
}

func dbGet(ctx context.Context, env *function.Env, a database) (*value.Dict, error) {
	row, err := first(a.rows(ctx, env, "SELECT DEFAULT_CHARACTER_SET_NAME AS character_set, "+
		"DEFAULT_COLLATION_NAME AS `collate` FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+literal(a.Name)))
	return row.Copy(), err
}

func dbExists(ctx context.Context, env *function.Env, a database) (bool, error) {
	row, err := dbGet(ctx, env, a)
	return row.Len() > 0, err
}

func dbTables(ctx context.Context, env *function.Env, a database) (any, error) {
	if present, err := dbExists(ctx, env, a); !present {
		return false, err
	}
	return column(a.rows(ctx, env, "SHOW TABLES IN "+identifier(a.Name)))
}

func dbCreate(ctx context.Context, env *function.Env, a databaseArgs) (function.Result, error) {
	if present, err := dbExists(ctx, env, a.database); present || err != nil {
		return function.Result{Value: false}, err
	}
	return succeeded(env, a.exec(ctx, env, a.statement("CREATE")))
}

func alterDB(ctx context.Context, env *function.Env, a databaseArgs) (function.Result, error) {
	return succeeded(env, a.exec(ctx, env, a.statement("ALTER")))
}

func (a database) drop(ctx context.Context, env *function.Env) error {
	if slices.Contains([]string{"mysql", "information_schema"}, strings.ToLower(a.Name)) {
		return fmt.Errorf("the server needs the database %s", a.Name)
	}
	return a.exec(ctx, env, "DROP DATABASE "+identifier(a.Name))
}

func dbRemove(ctx context.Context, env *function.Env, a database) (function.Result, error) {
	if present, err := dbExists(ctx, env, a); !present {
		return function.Result{Value: false}, err
	}
	return succeeded(env, a.drop(ctx, env))
}

type tables struct {
	database
	Table string `arg:"table" doc:"One table; the default is all."`
}

func maintain(verb string) func(context.Context, *function.Env, tables) (any, error) {
	return func(ctx context.Context, env *function.Env, a tables) (any, error) {
		one := func(table string) ([]*value.Dict, error) {
			return a.rows(ctx, env, verb+" TABLE "+identifier(a.Name)+"."+identifier(table))
		}
		if a.Table != "" {
			return one(a.Table)
		}
		names, err := column(a.rows(ctx, env, "SHOW TABLES IN "+identifier(a.Name)))
		if err != nil {
			return nil, err
		}
		reports := make([][]*value.Dict, len(names))
		for i, name := range names {
			if reports[i], err = one(name); err != nil {
				return nil, err
			}
		}
		return reports, nil
	}
}

// differs knows that newer servers answer utf8mb3 when they were told utf8.
func differs(wanted, present string) bool {
	plain := func(name string) string { return strings.Replace(strings.ToLower(name), "utf8mb3", "utf8", 1) }
	return wanted != "" && plain(wanted) != plain(present)
}

func planDatabase(ctx context.Context, env *function.Env, a databaseArgs) (function.Plan, error) {
	before, err := dbGet(ctx, env, a.database)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	if before.Len() == 0 {
		return ensure.Change{
			Would:   "Database " + a.Name + " is not present and needs to be created",
			Done:    "The database " + a.Name + " has been created",
			Failed:  "Failed to create database " + a.Name,
			Changes: value.NewDict(a.Name, "Present"),
		}.By(func(ctx context.Context) error { return a.exec(ctx, env, a.statement("CREATE")) }), nil
	}
	comment := "Database " + a.Name + " is already present"
	characterSet, collation := before.Text("character_set"), before.Text("collate")
	if !differs(a.CharacterSet, characterSet) && !differs(a.Collation, collation) {
		return function.Unchanged("%s", comment), nil
	}
	if differs(a.CharacterSet, characterSet) {
		comment = "Database character set " + a.CharacterSet + " != " + characterSet + " needs to be updated"
	}
	if differs(a.Collation, collation) {
		comment += "\nDatabase collate " + a.Collation + " != " + collation + " needs to be updated"
	}
	would := comment + "\nDatabase " + a.Name + " is going to be updated"
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := a.exec(ctx, env, a.statement("ALTER")); err != nil {
			return function.Outcome{}, err
		}
		after, err := dbGet(ctx, env, a.database)
		changes := value.NewDict()
		for key, now := range after.All() {
			if now != before.Get(key) {
				changes.Set(key, value.NewDict("before", before.Get(key), "now", now))
			}
		}
		return function.Done(comment, changes), err
	}), nil
}

func planDatabaseAbsent(ctx context.Context, env *function.Env, a database) (function.Plan, error) {
	if present, err := dbExists(ctx, env, a); !present {
		return function.Unchanged("Database %s is not present, so it cannot be removed", a.Name), err
	}
	return ensure.Change{
		Would:   "Database " + a.Name + " is present and needs to be removed",
		Done:    "Database " + a.Name + " has been removed",
		Failed:  "Unable to remove database " + a.Name,
		Changes: value.NewDict(a.Name, "Absent"),
	}.By(func(ctx context.Context) error { return a.drop(ctx, env) }), nil
}
