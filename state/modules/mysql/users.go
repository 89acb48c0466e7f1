package mysql

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/modules/shadow"
	"salt/state/value"
)

const (
	nativePlugin = "mysql_native_password"
	sha2Plugin   = "caching_sha2_password"
)

type who struct{ user, host string }

func (w who) String() string { return w.user + "@" + w.host }

func (w who) sql() string { return literal(w.user) + "@" + literal(w.host) }

// row returns the account's row of mysql.user, or nil. The server keeps host names in lower case.
func (w who) row(ctx context.Context, s session) (*value.Dict, error) {
	where := " WHERE User = " + literal(w.user) + " AND LOWER(Host) = " + literal(strings.ToLower(w.host))
	return first(s.rows(ctx, "SELECT * FROM mysql.user"+where))
}

func (w who) find(ctx context.Context, env *function.Env, c connection) (*value.Dict, error) {
	return with(ctx, env, c, func(s session) (*value.Dict, error) { return w.row(ctx, s) })
}

// alsoBySocket reports a second way to log in, which MariaDB does not show in mysql.user.
func (w who) alsoBySocket(ctx context.Context, env *function.Env, c connection) (bool, error) {
	statements, err := column(c.rows(ctx, env, "SHOW CREATE USER "+w.sql()))
	_, _, found := cut(strings.Join(statements, ""), " unix_socket")
	return found, err
}

type user struct {
	User string `arg:"user,required" doc:"The user's name."`
	Host string `arg:"host" default:"localhost" doc:"Where the user connects from."`
	connection
}

func (u user) who() who { return who{u.User, u.Host} }

type credentials struct {
	Password       string `arg:"password" doc:"The password."`
	Hash           string `arg:"password_hash" doc:"Its hash, in place of the password."`
	Passwordless   bool   `arg:"allow_passwordless,alias=passwordless" doc:"Let it log in without a password."`
	UnixSocket     bool   `arg:"unix_socket" doc:"Let the system's user of the same name log in by the socket."`
	PasswordColumn string `arg:"password_column" doc:"Has no effect: the column is found."`
	Plugin         string `arg:"auth_plugin" doc:"The plugin; the default is mysql_native_password, if it is on."`
}

func (c credentials) hasPassword() bool { return c.Password != "" || c.Hash != "" }

func (c credentials) check(w who) error {
	if !c.hasPassword() && !c.Passwordless && !c.UnixSocket {
		return errors.New("Either password or password_hash must be specified, unless allow_passwordless is True")
	}
	if c.UnixSocket && w.host != "localhost" {
		return errors.New("unix_socket works only with the host localhost")
	}
	return nil
}

func nativeHash(password string) string {
	once := sha1.Sum([]byte(password))
	return fmt.Sprintf("*%X", sha1.Sum(once[:]))
}

// sha2Accepts checks a password against "$A$", thousands of rounds in hex, "$", a salt and a digest.
func sha2Accepts(stored, password string) bool {
	const saltLength = 20
	count, rest, _ := strings.Cut(strings.TrimPrefix(stored, "$A$"), "$")
	thousands, err := strconv.ParseUint(count, 16, 12)
	if err != nil || len(rest) < saltLength {
		return false
	}
	return rest[saltLength:] == shadow.SHA256Digest(password, rest[:saltLength], 1000*int(thousands))
}

// matches reports whether an account has the credentials, and whether its password could be checked at all.
func (c credentials) matches(row *value.Dict) (same, checked bool) {
	plugin := cmp.Or(row.Text("plugin"), nativePlugin)
	stored := cmp.Or(row.Text("authentication_string"), row.Text("Password"))
	bySocket := plugin == "unix_socket" || plugin == "auth_socket"
	switch {
	case !c.hasPassword():
		return bySocket || !c.UnixSocket && stored == "", true
	case bySocket || stored == "" || c.Plugin != "" && c.Plugin != plugin:
		return false, true
	case c.Password == "":
		return stored == c.Hash, true
	case plugin == nativePlugin:
		return strings.EqualFold(stored, nativeHash(c.Password)), true
	case plugin == sha2Plugin:
		return sha2Accepts(stored, c.Password), true
	}
	return true, false
}

// identified is the end of a CREATE USER or an ALTER USER.
func (c credentials) identified(ctx context.Context, s session) (string, error) {
	mariaDB, err := s.isMariaDB(ctx)
	switch {
	case err != nil:
		return "", err
	case mariaDB:
		return c.forMariaDB(), nil
	case c.UnixSocket && c.hasPassword():
		return "", errors.New("MySQL takes either unix_socket or a password; remove one")
	case c.UnixSocket:
		return " IDENTIFIED WITH auth_socket", nil
	}
	plugin := c.Plugin
	if plugin == "" {
		native, err := first(s.rows(ctx, plugins+" WHERE PLUGIN_NAME = '"+nativePlugin+"'"))
		if err != nil {
			return "", err
		}
		plugin = sha2Plugin
		if native.Get("status") == "ACTIVE" {
			plugin = nativePlugin
		}
	}
	if c.Password == "" && c.Hash != "" {
		return " IDENTIFIED WITH " + identifier(plugin) + " AS " + literal(c.Hash), nil
	}
	return " IDENTIFIED WITH " + identifier(plugin) + " BY " + literal(c.Password), nil
}

func (c credentials) forMariaDB() string {
	secret := literal(c.Hash)
	if c.Password != "" {
		secret = "PASSWORD(" + literal(c.Password) + ")"
	}
	via := " IDENTIFIED VIA " + identifier(cmp.Or(c.Plugin, nativePlugin)) + " USING " + secret
	switch {
	case c.UnixSocket && c.hasPassword():
		return via + " OR unix_socket"
	case c.UnixSocket:
		return " IDENTIFIED VIA unix_socket"
	case c.Password != "" && cmp.Or(c.Plugin, nativePlugin) == nativePlugin:
		return " IDENTIFIED BY " + literal(c.Password) // which versions before 10.4 know too
	}
	return via
}

func (c credentials) write(ctx context.Context, env *function.Env, to connection, verb string, w who) error {
	_, err := with(ctx, env, to, func(s session) (bool, error) {
		identified, err := c.identified(ctx, s)
		if err != nil {
			return false, err
		}
		return true, s.exec(ctx, verb+" USER "+w.sql()+identified)
	})
	return err
}

// find also tries the wanted password, and keeps it in to, since an earlier run may have changed the very one
// that we connect with.
func (c credentials) find(ctx context.Context, env *function.Env, to *connection, w who) (*value.Dict, error) {
	row, err := w.find(ctx, env, *to)
	if !denied(err) || c.Password == "" {
		return row, err
	}
	to.LoginSecret = c.Password
	return w.find(ctx, env, *to)
}

type userArgs struct {
	user
	credentials
}

func userExists(ctx context.Context, env *function.Env, a userArgs) (bool, error) {
	row, err := a.find(ctx, env, &a.connection, a.who())
	if row == nil || !a.hasPassword() && !a.Passwordless {
		return row != nil, err
	}
	same, _ := a.matches(row)
	return same, nil
}

func userInfo(ctx context.Context, env *function.Env, a user) (*value.Dict, error) {
	return a.who().find(ctx, env, a.connection)
}

func (a userArgs) save(ctx context.Context, env *function.Env, verb string) (function.Result, error) {
	if err := a.check(a.who()); err != nil {
		return function.Result{}, err
	}
	row, err := a.find(ctx, env, &a.connection, a.who())
	if err != nil || (row == nil) != (verb == "CREATE") {
		return function.Result{Value: false}, err
	}
	return succeeded(env, a.write(ctx, env, a.connection, verb, a.who()))
}

func userCreate(ctx context.Context, env *function.Env, a userArgs) (function.Result, error) {
	return a.save(ctx, env, "CREATE")
}

func userChpass(ctx context.Context, env *function.Env, a userArgs) (function.Result, error) {
	return a.save(ctx, env, "ALTER")
}

func userRemove(ctx context.Context, env *function.Env, a user) (function.Result, error) {
	return succeeded(env, a.exec(ctx, env, "DROP USER "+a.who().sql()))
}

func verifyLogin(ctx context.Context, env *function.Env, a struct {
	User     string `arg:"user,required" doc:"The user's name."`
	Password string `arg:"password" doc:"The password."`
	connection
}) (bool, error) {
	target, err := a.configure(ctx, env)
	if err != nil {
		return false, err
	}
	target.User, target.Passwd, target.DBName = a.User, a.Password, a.Current
	s, err := dial(ctx, target)
	if denied(err) {
		return false, nil
	}
	if err == nil {
		s.close()
	}
	return err == nil, err
}

type userState struct {
	Name string `arg:"name,required" doc:"The user's name."`
	Host string `arg:"host" default:"localhost" doc:"Where the user connects from."`
	connection
}

func planUser(ctx context.Context, env *function.Env, a struct {
	userState
	credentials
}) (function.Plan, error) {
	w := who{a.Name, a.Host}
	if err := a.check(w); err != nil {
		return function.Plan{}, err
	}
	row, err := a.find(ctx, env, &a.connection, w)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	how := ""
	if a.Passwordless && !a.hasPassword() {
		how = " with passwordless login"
	}
	if row == nil {
		if a.UnixSocket {
			how += " using unix_socket"
		}
		return ensure.Change{
			Would:   "User " + w.String() + " is set to be added" + how,
			Done:    "The user " + w.String() + " has been added" + how,
			Failed:  "Failed to create user " + w.String(),
			Changes: value.NewDict(a.Name, "Present"),
		}.By(func(ctx context.Context) error { return a.write(ctx, env, a.connection, "CREATE", w) }), nil
	}
	same, checked := a.matches(row)
	if same && a.UnixSocket && a.hasPassword() {
		if same, err = w.alsoBySocket(ctx, env, a.connection); err != nil {
			return function.Plan{}, err
		}
	}
	switch {
	case !checked:
		how = ". Unable to verify password."
	case a.Password != "":
		how = " with the desired password"
	case a.Hash != "":
		how = " with the desired password hash"
	}
	if same {
		return function.Unchanged("User %s is already present%s", w, how), nil
	}
	verb, done := "change", "changed"
	if !a.hasPassword() {
		verb, done = "clear", "cleared"
	}
	return ensure.Change{
		Would:   "Password for user " + w.String() + " is set to be " + done,
		Done:    "Password for user " + w.String() + " has been " + done,
		Failed:  "Failed to " + verb + " password for user " + w.String(),
		Changes: value.NewDict(a.Name, "Updated"),
	}.By(func(ctx context.Context) error { return a.write(ctx, env, a.connection, "ALTER", w) }), nil
}

func planUserAbsent(ctx context.Context, env *function.Env, a userState) (function.Plan, error) {
	w := who{a.Name, a.Host}
	if row, err := w.find(ctx, env, a.connection); row == nil {
		return function.Unchanged("User %s is not present, so it cannot be removed", w), err
	}
	return ensure.Change{
		Would:   "User " + w.String() + " is set to be removed",
		Done:    "User " + w.String() + " has been removed",
		Failed:  "Failed to remove user " + w.String(),
		Changes: value.NewDict(a.Name, "Absent"),
	}.By(func(ctx context.Context) error { return a.exec(ctx, env, "DROP USER "+w.sql()) }), nil
}
