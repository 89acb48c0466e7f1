package postgres

import (
	"context"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

func availableExtensions(ctx context.Context, s server) (*value.Dict, error) {
	return s.keyed(ctx, "name", "SELECT * FROM pg_available_extensions()")
}

func installedExtensions(ctx context.Context, s server) (*value.Dict, error) {
	return s.keyed(ctx, "extname",
		"SELECT e.*, nspname AS schema_name FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace")
}

type extension struct {
	IfNotExists bool   `arg:"if_not_exists" default:"true" doc:"Do not fail if it was installed meanwhile."`
	Schema      string `arg:"schema" doc:"The schema for its objects."`
	Version     string `arg:"ext_version" doc:"The version to install, or to upgrade to."`
	From        string `arg:"from_version" doc:"The unpackaged version to start from, before PostgreSQL 13."`
}

func (e extension) mustMove(present *value.Dict) bool {
	return e.Schema != "" && present.Get("extrelocatable") == "t" && present.Get("schema_name") != e.Schema
}

func (e extension) mustUpgrade(present *value.Dict) bool {
	if e.Version == "" || present == nil {
		return false
	}
	have, want := strings.Split(present.Text("extversion"), "."), strings.Split(e.Version, ".")
	for i := range min(len(have), len(want)) {
		a, notA := strconv.Atoi(have[i])
		b, notB := strconv.Atoi(want[i])
		if notA == nil && notB == nil && a != b {
			return a < b
		}
		if have[i] != want[i] {
			return have[i] < want[i]
		}
	}
	return len(have) < len(want)
}

// work returns the statements that make the extension of what is present, which may be nil.
func (e extension) work(name string, present *value.Dict) (statements []string) {
	if present == nil {
		create := "CREATE EXTENSION "
		if e.IfNotExists {
			create += "IF NOT EXISTS "
		}
		return []string{create + identifier(name) + clause("SCHEMA", identifier, e.Schema) +
			clause("VERSION", literal, e.Version) + clause("FROM", literal, e.From)}
	}
	if e.mustMove(present) {
		statements = append(statements, "ALTER EXTENSION "+identifier(name)+" SET SCHEMA "+identifier(e.Schema))
	}
	if e.mustUpgrade(present) {
		statements = append(statements, "ALTER EXTENSION "+identifier(name)+" UPDATE TO "+literal(e.Version))
	}
	return statements
}

func createMetadata(ctx context.Context, env *function.Env, a struct {
	Name    string `arg:"name,required" doc:"The extension."`
	Version string `arg:"ext_version" doc:"The version wanted."`
	Schema  string `arg:"schema" doc:"The schema wanted."`
	connection
}) ([]string, error) {
	all, err := installedExtensions(ctx, a.server(env))
	present, wanted := all.Dict(a.Name), extension{Schema: a.Schema, Version: a.Version}
	if present == nil {
		return []string{"EXTENSION NOT INSTALLED"}, err
	}
	findings := []string{"EXTENSION INSTALLED"}
	if wanted.mustUpgrade(present) {
		findings = append(findings, "EXTENSION TO UPGRADE")
	}
	if wanted.mustMove(present) {
		findings = append(findings, "EXTENSION TO MOVE")
	}
	return findings, nil
}

func createExtension(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The extension."`
	extension
	connection
}) (function.Result, error) {
	all, err := installedExtensions(ctx, a.server(env))
	if err == nil {
		err = a.server(env).atomically(ctx, a.work(a.Name, all.Dict(a.Name))...)
	}
	return env.Succeeded(err)
}

type dropping struct {
	IfExists bool `arg:"if_exists" doc:"Has no effect: an extension that is absent is never an error."`
	Restrict bool `arg:"restrict" doc:"Fail if anything depends on it."`
	Cascade  bool `arg:"cascade" default:"true" doc:"Drop what depends on it, too."`
}

func (d dropping) statement(name string) string {
	if d.Cascade && !d.Restrict {
		return "DROP EXTENSION IF EXISTS " + identifier(name) + " CASCADE"
	}
	return "DROP EXTENSION IF EXISTS " + identifier(name)
}

func dropExtension(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The extension."`
	dropping
	connection
}) (function.Result, error) {
	return env.Succeeded(a.server(env).exec(ctx, a.statement(a.Name)))
}

func planExtension(ctx context.Context, env *function.Env, a struct {
	stateArgs
	extension
}) (function.Plan, error) {
	all, err := installedExtensions(ctx, a.server(env))
	statements := a.work(a.Name, all.Dict(a.Name))
	if len(statements) == 0 || ensure.NotYet(env, err) != nil {
		return function.Unchanged("Extension %s is already present", a.Name), err
	}
	verb, done := "install", "Installed"
	if all.Has(a.Name) {
		verb, done = "upgrade", "Upgraded"
	}
	return ensure.Change{
		Would:   "Extension " + a.Name + " is set to be " + strings.ToLower(done),
		Done:    "The extension " + a.Name + " has been " + strings.ToLower(done),
		Failed:  "Failed to " + verb + " extension " + a.Name,
		Changes: value.NewDict(a.Name, done),
	}.By(func(ctx context.Context) error { return a.server(env).atomically(ctx, statements...) }), nil
}

func planExtensionAbsent(ctx context.Context, env *function.Env, a struct {
	stateArgs
	dropping
}) (function.Plan, error) {
	return planDrop(ctx, a.server(env), installedExtensions, "Extension", a.Name, a.statement(a.Name))
}
