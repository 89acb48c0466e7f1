package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/modules/config"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// login and runas are a function's connection arguments; Salt puts others between them.
type login struct {
	User     string `arg:"user" doc:"The role to connect as; the default is postgres.user."`
	Host     string `arg:"host" doc:"The server, or its socket's folder; the default is postgres.host."`
	Port     string `arg:"port" doc:"The port; the default is postgres.port."`
	Database string `arg:"maintenance_db" doc:"The database to connect to; the default is postgres.maintenance_db."`
	Password string `arg:"password" doc:"The password to connect with; the default is postgres.pass."`
}

type runas struct {
	Account string `arg:"runas" doc:"The system account that runs psql."`
}

type connection struct {
	login
	runas
}

type named struct {
	Name string `arg:"name,required" doc:"Its name."`
	connection
}

// stateLogin is the same arguments under the names that states give them.
type stateLogin struct {
	Account  string `arg:"user" doc:"The system account that runs psql."`
	User     string `arg:"db_user" doc:"The role to connect as; the default is postgres.user."`
	Password string `arg:"db_password" doc:"The password to connect with; the default is postgres.pass."`
	Host     string `arg:"db_host" doc:"The server, or its socket's folder; the default is postgres.host."`
	Port     string `arg:"db_port" doc:"The port; the default is postgres.port."`
}

func (s stateLogin) to(env *function.Env, database string) server {
	return server{env: env, login: login{s.User, s.Host, s.Port, database, s.Password}, account: s.Account}
}

type stateArgs struct {
	Name     string `arg:"name,required" doc:"Its name."`
	Database string `arg:"maintenance_db" doc:"The database to connect to; the default is postgres.maintenance_db."`
	stateLogin
}

func (s stateArgs) server(env *function.Env) server { return s.to(env, s.Database).about(s.Name) }

func (c connection) server(env *function.Env) server {
	return server{env: env, login: c.login, account: c.Account}
}

func (n named) server(env *function.Env) server { return n.connection.server(env).about(n.Name) }

// server is a database to send SQL to.
type server struct {
	env *function.Env
	login
	account string
	// subject is the name of what the SQL is about, if it is about one thing.
	subject string
}

// longestName is in bytes. The server cuts a longer name short, and so would act on another object than was named.
const longestName = 63

func (s server) about(name string) server {
	s.subject = name
	return s
}

type settings struct {
	User     string        `arg:"postgres.user"`
	Host     string        `arg:"postgres.host"`
	Port     string        `arg:"postgres.port"`
	Database string        `arg:"postgres.maintenance_db"`
	Password string        `arg:"postgres.pass"`
	Programs string        `arg:"postgres.bins_dir"`
	Timeout  time.Duration `arg:"postgres.timeout"`
}

func (s settings) program(env *function.Env, name string) (string, error) {
	path := env.Proc.Which(name)
	if path == "" && s.Programs != "" {
		path = env.Proc.Which(filepath.Join(s.Programs, name))
	}
	if path == "" {
		return "", need.Missing(need.Program, name, "%s was not found; install it, or set postgres.bins_dir", name)
	}
	return path, nil
}

func serverAccount(env *function.Env) string {
	if env.GrainText("os_family") == "OpenBSD" {
		return "_postgresql"
	}
	return "postgres"
}

// run sends a script, and stops at its first error.
func (s server) run(ctx context.Context, script string) (proc.Result, error) {
	if len(s.subject) > longestName {
		return proc.Result{}, fmt.Errorf("PostgreSQL takes names of at most %d bytes; shorten %s", longestName, s.subject)
	}
	if strings.ContainsRune(script, 0) {
		return proc.Result{}, errors.New("PostgreSQL takes no NUL character in a name or a value")
	}
	defaults, err := config.Options[settings](ctx, s.env)
	if err != nil {
		return proc.Result{}, err
	}
	psql, err := defaults.program(s.env, "psql")
	if err != nil {
		return proc.Result{}, err
	}
	host, account := cmp.Or(s.Host, defaults.Host), s.account
	if account == "" && (host == "" || strings.HasPrefix(host, "/")) {
		account = serverAccount(s.env)
	}
	// Unlike --dbname, PGDATABASE is never read as a connection string.
	environment := []string{"PGCLIENTENCODING=UTF8", "PGDATABASE=" + cmp.Or(s.Database, defaults.Database, "postgres")}
	for name, text := range map[string]string{
		"PGHOST":     host,
		"PGPORT":     cmp.Or(s.Port, defaults.Port),
		"PGUSER":     cmp.Or(s.User, defaults.User),
		"PGPASSWORD": cmp.Or(s.Password, defaults.Password),
	} {
		if text != "" {
			environment = append(environment, name+"="+text)
		}
	}
	result, err := s.env.Proc.Check(ctx, proc.Command{
		Argv:     []string{psql, "--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1"},
		User:     account,
		Dir:      "/",
		Env:      environment,
		CleanEnv: true,
		Stdin:    strings.NewReader(script),
		Timeout:  defaults.Timeout,
	})
	if result.Exit == noConnection {
		err = need.Missing(need.Program, "postgresql", "%w", err)
	}
	return result, err
}

func (s server) exec(ctx context.Context, statements ...string) error {
	_, err := s.run(ctx, strings.Join(statements, ";\n")+";\n")
	return err
}

// atomically runs statements so that all of them take effect, or none.
func (s server) atomically(ctx context.Context, statements ...string) error {
	return s.exec(ctx, "BEGIN", strings.Join(statements, ";\n"), "COMMIT")
}

// catalogOnly keeps a database's owner from planting a function that our own queries would call.
const catalogOnly = "SET search_path = pg_catalog;\n"

// query runs one of our own queries, and returns each row's text by column.
func (s server) query(ctx context.Context, query string) ([]*value.Dict, error) {
	return s.rows(ctx, catalogOnly+"SET datestyle = 'ISO, MDY';\n", query)
}

func (s server) rows(ctx context.Context, preamble, query string) ([]*value.Dict, error) {
	// A lone empty cell would be an empty line, which the reader passes over.
	null := rand.Text()
	// Through \gexec the text reaches the server as it is, and psql looks for no command of its own in it.
	copied := literal("COPY (" + query + "\n) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE *, NULL '" + null + "')")
	result, err := s.run(ctx, preamble+"SELECT "+copied+" \\gexec\n")
	if err != nil {
		return nil, err
	}
	records, err := csv.NewReader(strings.NewReader(result.Stdout)).ReadAll()
	if err != nil || len(records) == 0 {
		return nil, err
	}
	var rows []*value.Dict
	for _, record := range records[1:] {
		row := value.NewDict()
		for i, column := range records[0] {
			row.Set(column, strings.TrimPrefix(record[i], null))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// scalar returns the value of one expression.
func (s server) scalar(ctx context.Context, expression string) (string, error) {
	rows, err := s.query(ctx, "SELECT "+expression+" AS it")
	if len(rows) == 0 {
		return "", err
	}
	return rows[0].Text("it"), nil
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literal reads the same whatever standard_conforming_strings says.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// clause is " KEYWORD quoted", or nothing for an empty text.
func clause(keyword string, quote func(string) string, text string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + quote(text)
}

// noConnection is psql's status when it cannot connect.
const noConnection = 2

// gone forgives a database that does not exist, since nothing is left in it to remove.
func gone(err error) error {
	exit, ran := errors.AsType[*proc.ExitError](err)
	if ran && exit.Exit == noConnection {
		_, reason, _ := strings.Cut(exit.Stderr, "FATAL:  database ")
		if strings.Contains(reason, "does not exist") {
			return nil
		}
	}
	return err
}

// A catalog lists one kind of object, by name.
type catalog func(context.Context, server) (*value.Dict, error)

// keyed runs a query and files its rows under one of their columns.
func (s server) keyed(ctx context.Context, column, query string) (*value.Dict, error) {
	rows, err := s.query(ctx, query)
	all := value.NewDict()
	for _, row := range rows {
		all.Set(row.Get(column), row)
	}
	return all, err
}

// described is keyed for a query whose column Name is not to stay in the rows.
func (s server) described(ctx context.Context, query string) (*value.Dict, error) {
	all, err := s.keyed(ctx, "Name", query)
	for _, name := range all.Keys() {
		all.Dict(name).Delete("Name")
	}
	return all, err
}

func list(of catalog) func(context.Context, *function.Env, connection) (*value.Dict, error) {
	return func(ctx context.Context, env *function.Env, a connection) (*value.Dict, error) {
		return of(ctx, a.server(env))
	}
}

func get(of catalog) func(context.Context, *function.Env, named) (value.Value, error) {
	return func(ctx context.Context, env *function.Env, a named) (value.Value, error) {
		all, err := of(ctx, a.server(env))
		return all.Get(a.Name), err
	}
}

func exists(of catalog) func(context.Context, *function.Env, named) (bool, error) {
	return func(ctx context.Context, env *function.Env, a named) (bool, error) {
		all, err := of(ctx, a.server(env))
		return all.Has(a.Name), err
	}
}

func version(ctx context.Context, env *function.Env, a connection) (string, error) {
	return a.server(env).scalar(ctx, "current_setting('server_version')")
}

func psqlQuery(ctx context.Context, env *function.Env, a struct {
	Query string `arg:"query,required" doc:"A SELECT, or a statement with RETURNING."`
	connection
	Write bool `arg:"write" doc:"Let it write even where transactions are read-only by default."`
}) ([]*value.Dict, error) {
	preamble := ""
	if a.Write {
		preamble = "SET default_transaction_read_only = off;\n"
	}
	return a.server(env).rows(ctx, preamble, strings.TrimRight(a.Query, "; \t\r\n"))
}

// commaList is a list, or one text with commas.
type commaList []string

// Bind implements bind.Binder.
func (c *commaList) Bind(v value.Value) error {
	text, isText := v.(string)
	if !isText {
		return bind.Convert((*[]string)(c), v)
	}
	for item := range strings.SplitSeq(text, ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			*c = append(*c, trimmed)
		}
	}
	return nil
}
