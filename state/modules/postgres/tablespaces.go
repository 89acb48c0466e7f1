package postgres

import (
	"context"
	"path"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

func tablespaces(ctx context.Context, s server) (*value.Dict, error) {
	return s.described(ctx, `SELECT spcname AS "Name", pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL",
		spcoptions AS "Opts", pg_tablespace_location(oid) AS "Location" FROM pg_tablespace`)
}

type tablespace struct {
	Options *value.Dict `arg:"options" doc:"Its parameters, such as random_page_cost."`
	Owner   string      `arg:"owner" doc:"The role that owns it."`
}

func optionList(keyword string, options *value.Dict) string {
	var pairs []string
	for name, v := range options.All() {
		pairs = append(pairs, identifier(strings.ToLower(value.Str(name)))+" = "+literal(value.Str(v)))
	}
	return clause(keyword, func(list string) string { return "(" + list + ")" }, strings.Join(pairs, ", "))
}

func (t tablespace) create(name, location string) string {
	return "CREATE TABLESPACE " + identifier(name) + clause("OWNER", identifier, t.Owner) +
		" LOCATION " + literal(location) + optionList("WITH", t.Options)
}

func (t tablespace) alter(name string) (statements []string) {
	if t.Owner != "" {
		statements = append(statements, "ALTER TABLESPACE "+identifier(name)+" OWNER TO "+identifier(t.Owner))
	}
	if t.Options.Len() > 0 {
		statements = append(statements, "ALTER TABLESPACE "+identifier(name)+optionList("SET", t.Options))
	}
	return statements
}

func tablespaceCreate(ctx context.Context, env *function.Env, a struct {
	Name     string `arg:"name,required" doc:"Its name."`
	Location string `arg:"location,required" doc:"An empty folder of the server's."`
	tablespace
	connection
}) (function.Result, error) {
	return env.Succeeded(a.server(env).about(a.Name).exec(ctx, a.create(a.Name, a.Location)))
}

func tablespaceAlter(ctx context.Context, env *function.Env, a struct {
	named
	NewName string      `arg:"new_name,keyword" doc:"Its new name."`
	Owner   string      `arg:"new_owner,keyword" doc:"Its new owner."`
	Set     *value.Dict `arg:"set_option,keyword" doc:"Parameters to set."`
	Reset   string      `arg:"reset_option,keyword" doc:"A parameter to unset."`
}) (function.Result, error) {
	alter := "ALTER TABLESPACE " + identifier(a.Name)
	statements := tablespace{a.Set, a.Owner}.alter(a.Name)
	if a.Reset != "" {
		statements = append(statements, alter+" RESET ("+identifier(strings.ToLower(a.Reset))+")")
	}
	if a.NewName != "" {
		statements = append(statements, alter+" RENAME TO "+identifier(a.NewName))
	}
	return env.Succeeded(a.server(env).atomically(ctx, statements...))
}

func tablespaceRemove(ctx context.Context, env *function.Env, a named) (function.Result, error) {
	return env.Succeeded(a.server(env).exec(ctx, "DROP TABLESPACE "+identifier(a.Name)))
}

func planTablespace(ctx context.Context, env *function.Env, a struct {
	stateArgs
	Directory string `arg:"directory,required" doc:"An empty folder of the server's."`
	tablespace
}) (function.Plan, error) {
	s, subject := a.server(env), "Tablespace "+a.Name
	all, err := tablespaces(ctx, s)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	present := all.Dict(a.Name)
	if present == nil {
		return ensure.Change{
			Would:   subject + " is set to be created",
			Done:    "The tablespace " + a.Name + " has been created",
			Failed:  "Failed to create tablespace " + a.Name,
			Changes: value.NewDict(a.Name, "Present"),
		}.By(func(ctx context.Context) error { return s.exec(ctx, a.create(a.Name, a.Directory)) }), nil
	}
	if path.Clean(a.Directory) != present.Text("Location") {
		const mend = "This is unfixable without dropping and recreating the tablespace."
		return function.Refused("%s is not at the right location. %s", subject, mend), nil
	}
	missing, changes := tablespace{Options: value.NewDict()}, value.NewDict()
	change := ensure.Change{Failed: "Failed to alter tablespace " + a.Name, Changes: value.NewDict(a.Name, changes)}
	if a.Owner != "" && a.Owner != present.Text("Owner") {
		missing.Owner = a.Owner
		changes.Set("owner", a.Owner)
		change.Would, change.Done = subject+" owner to be altered", subject+" owner changed"
	}
	set := strings.Split(strings.Trim(present.Text("Opts"), "{}"), ",")
	for name, v := range a.Options.All() {
		if !slices.Contains(set, strings.ToLower(value.Str(name))+"="+value.Str(v)) {
			missing.Options.Set(name, v)
			changes.Set("options", missing.Options)
			change.Would, change.Done = subject+" options to be altered", subject+" opts changed"
		}
	}
	if changes.Len() == 0 {
		return function.Unchanged("%s is already present", subject), nil
	}
	return change.By(func(ctx context.Context) error { return s.atomically(ctx, missing.alter(a.Name)...) }), nil
}

func planTablespaceAbsent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	return planDrop(ctx, a.server(env), tablespaces, "Tablespace", a.Name, "DROP TABLESPACE "+identifier(a.Name))
}
