package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"salt/state/account"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/config"
	"salt/state/need"
	"salt/state/value"
)

type connection struct {
	ServerHost   string   `arg:"connection_host,keyword" doc:"The server; the default is mysql.host."`
	Port         string   `arg:"connection_port,keyword" doc:"Its port; the default is mysql.port."`
	Socket       string   `arg:"connection_unix_socket,keyword" doc:"Its socket; the default is mysql.unix_socket."`
	Login        string   `arg:"connection_user,keyword" doc:"Who connects; the default is mysql.user."`
	LoginSecret  string   `arg:"connection_pass,keyword" doc:"The password; the default is mysql.pass."`
	Current      string   `arg:"connection_db,keyword" doc:"The current database; the default is mysql.db."`
	DefaultFile  string   `arg:"connection_default_file,keyword" doc:"A my.cnf; the default is mysql.default_file."`
	DefaultGroup string   `arg:"connection_default_group,keyword" doc:"A group of it to read besides [client]."`
	Charset      string   `arg:"connection_charset,keyword" doc:"Has no effect: text always travels as UTF-8."`
	Flags        []string `arg:"client_flags,keyword" doc:"found_rows, multi_statements or multi_results."`
}

type settings struct {
	Host         string `arg:"mysql.host"`
	Port         string `arg:"mysql.port"`
	Socket       string `arg:"mysql.unix_socket"`
	User         string `arg:"mysql.user"`
	Password     string `arg:"mysql.pass"`
	Database     string `arg:"mysql.db"`
	DefaultFile  string `arg:"mysql.default_file"`
	DefaultGroup string `arg:"mysql.default_group"`
}

// localSocket finds the socket that the system's own client would use for localhost.
func localSocket() string {
	for _, path := range []string{"/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/run/mysql/mysql.sock"} {
		if localfs.Exists(path) {
			return path
		}
	}
	return ""
}

func (c connection) configure(ctx context.Context, env *function.Env) (*driver.Config, error) {
	var defaults settings
	var err error
	if c.DefaultFile == "" {
		if defaults, err = config.Options[settings](ctx, env); err != nil {
			return nil, err
		}
	}
	path, group := cmp.Or(c.DefaultFile, defaults.DefaultFile), cmp.Or(c.DefaultGroup, defaults.DefaultGroup)
	file := options{}
	if path != "" {
		if err := file.read(path, group, 0); err != nil {
			return nil, fmt.Errorf("the MySQL option file: %w", err)
		}
	}
	target := driver.NewConfig()
	target.User = cmp.Or(c.Login, defaults.User, file["user"], account.UserName(os.Geteuid()))
	target.Passwd = cmp.Or(c.LoginSecret, defaults.Password, file["password"])
	target.DBName = cmp.Or(c.Current, defaults.Database, file["database"])
	target.Timeout, target.Logger = 20*time.Second, &driver.NopLogger{}
	host := cmp.Or(c.ServerHost, defaults.Host, file["host"], "localhost")
	port := cmp.Or(c.Port, defaults.Port, file["port"], "3306")
	socket := cmp.Or(c.Socket, defaults.Socket, file["socket"])
	if socket == "" && port == "3306" {
		socket = localSocket()
	}
	if socket != "" && (host == "localhost" || c.Socket != "") {
		target.Net, target.Addr = "unix", socket
	} else {
		target.Net, target.Addr = "tcp", net.JoinHostPort(host, port)
		if err := file.secure(target, host); err != nil {
			return nil, fmt.Errorf("in %s: %w", path, err)
		}
	}
	for _, flag := range c.Flags {
		switch flag {
		case "found_rows":
			target.ClientFoundRows = true
		case "multi_statements", "multi_results": // a user's SQL always has both
		default:
			return nil, fmt.Errorf("the client flag '%s' is not supported; remove it", flag)
		}
	}
	return target, nil
}

// session is one connection.
type session struct {
	pool *sql.DB
	conn *sql.Conn
}

// serverError words the server's errors as Salt does.
type serverError struct{ *driver.MySQLError }

func (e serverError) Error() string { return fmt.Sprintf("MySQL Error %d: %s", e.Number, e.Message) }

func worded(err error) error {
	if fault, ok := errors.AsType[*driver.MySQLError](err); ok {
		return serverError{fault}
	}
	return err
}

func denied(err error) bool {
	const wrongPassword, noPassword = 1045, 1698
	fault, ok := errors.AsType[serverError](err)
	return ok && (fault.Number == wrongPassword || fault.Number == noPassword)
}

func dial(ctx context.Context, target *driver.Config) (session, error) {
	connector, err := driver.NewConnector(target)
	if err != nil {
		return session{}, err
	}
	// The driver's own timeout covers the dial, but not a server that never greets.
	ctx, cancel := context.WithTimeout(ctx, 2*target.Timeout)
	defer cancel()
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err == nil {
		return session{pool, conn}, nil
	}
	pool.Close()
	if _, refused := errors.AsType[*driver.MySQLError](err); !refused {
		const words = "MySQL Error 2002: Can't connect to the server at %s (%w)"
		err = need.Missing(need.Program, "mysql", words, target.Addr, err)
	}
	return session{}, worded(err)
}

func (s session) close() {
	s.conn.Close()
	s.pool.Close()
}

// with lends work a session for our own statements.
func with[T any](ctx context.Context, env *function.Env, c connection, work func(session) (T, error)) (T, error) {
	var none T
	target, err := c.configure(ctx, env)
	if err != nil {
		return none, err
	}
	// Our quoting counts on backslashes being escapes, and on backticks in SHOW GRANTS.
	target.Params = map[string]string{"sql_mode": "''"}
	s, err := dial(ctx, target)
	if err != nil {
		return none, err
	}
	defer s.close()
	return work(s)
}

func (c connection) exec(ctx context.Context, env *function.Env, statements ...string) error {
	_, err := with(ctx, env, c, func(s session) (bool, error) { return true, s.exec(ctx, statements...) })
	return err
}

func (c connection) rows(ctx context.Context, env *function.Env, query string) ([]*value.Dict, error) {
	return with(ctx, env, c, func(s session) ([]*value.Dict, error) { return s.rows(ctx, query) })
}

func (s session) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return worded(err)
		}
	}
	return nil
}

// table is a query's result.
type table struct {
	columns []string
	rows    [][]value.Value
}

func (s session) table(ctx context.Context, query string) (t table, err error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return t, worded(err)
	}
	defer rows.Close()
	if t.columns, err = rows.Columns(); err != nil {
		return t, err
	}
	for rows.Next() {
		row, targets := make([]value.Value, len(t.columns)), make([]any, len(t.columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return t, err
		}
		for i, cell := range row {
			switch cell := cell.(type) {
			case []byte:
				row[i] = string(cell)
			case float32:
				row[i] = strconv.FormatFloat(float64(cell), 'g', -1, 32)
			default:
				row[i] = value.From(cell)
			}
		}
		t.rows = append(t.rows, row)
	}
	for rows.NextResultSet() { // a later statement may yet fail
	}
	return t, worded(rows.Err())
}

func (t table) dicts() []*value.Dict {
	var dicts []*value.Dict
	for _, row := range t.rows {
		dict := value.NewDict()
		for i, column := range t.columns {
			dict.Set(column, row[i])
		}
		dicts = append(dicts, dict)
	}
	return dicts
}

func (s session) rows(ctx context.Context, query string) ([]*value.Dict, error) {
	t, err := s.table(ctx, query)
	return t.dicts(), err
}

// first returns the first row, or nil.
func first(rows []*value.Dict, err error) (*value.Dict, error) {
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

// column returns each row's first cell.
func column(rows []*value.Dict, err error) ([]string, error) {
	var cells []string
	for _, row := range rows {
		_, cell := row.At(0)
		cells = append(cells, value.Str(cell))
	}
	return cells, err
}

func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\0`).Replace(text) + "'"
}

// succeeded is the return of a function that, as in Salt, answers False when the server refuses.
func succeeded(env *function.Env, err error) (function.Result, error) {
	if _, refused := errors.AsType[serverError](err); refused {
		env.Log.Error(err.Error())
		return function.Result{Value: false, Retcode: 1}, nil
	}
	return function.Result{Value: true}, err
}
