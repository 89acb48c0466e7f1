package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

type grant struct {
	Grant    string `arg:"grant,required" doc:"The privileges, such as select,insert."`
	Database string `arg:"database,required" doc:"What they are on, such as shop.* or shop.orders."`
	user
	GrantOption bool `arg:"grant_option" doc:"The account may pass them on."`
	Escape      bool `arg:"escape" default:"true" doc:"If False, database is SQL, and _ in it is a wildcard."`
}

// wish is a grant's arguments once they are checked.
type wish struct {
	who        who
	privileges []privilege
	on         scope
}

func (g grant) wish() (w wish, err error) {
	w.who = g.who()
	if w.privileges, err = parsePrivileges(g.Grant); err != nil {
		return w, err
	}
	if g.GrantOption {
		w.privileges = append(w.privileges, privilege{name: grantOption})
	}
	var qualified bool
	if dot := strings.LastIndexByte(g.Database, '.'); g.Escape && dot > 0 {
		w.on, qualified = scope{database: g.Database[:dot], table: g.Database[dot+1:]}, true
		if w.on.table == "*" {
			w.on.database = strings.ReplaceAll(w.on.database, "_", `\_`)
		}
	} else {
		w.on, qualified = parseScope(g.Database)
	}
	if !qualified {
		return w, fmt.Errorf("'database' must name a table or all of them, as in '%s.*'", g.Database)
	}
	return w, nil
}

// held is the privileges of one account on one scope.
type held []privilege

// canonical gives one name to privileges that MariaDB knows by two.
func (p privilege) canonical() privilege {
	switch p.name {
	case "REPLICATION CLIENT":
		p.name = "BINLOG MONITOR"
	case "REPLICATION REPLICA":
		p.name = "REPLICATION SLAVE"
	case "REPLICA MONITOR":
		p.name = "SLAVE MONITOR"
	}
	return p
}

func (h held) lists(p privilege) bool {
	return slices.ContainsFunc(h, func(other privilege) bool { return other.canonical() == p.canonical() })
}

// everything knows that MySQL 8 spells out ALL on *.*.
func (h held) everything() bool {
	const static = "SELECT,INSERT,UPDATE,DELETE,CREATE,DROP,RELOAD,SHUTDOWN,PROCESS,FILE,REFERENCES,INDEX,ALTER," +
		"SHOW DATABASES,SUPER,CREATE TEMPORARY TABLES,LOCK TABLES,EXECUTE,REPLICATION SLAVE,REPLICATION CLIENT," +
		"CREATE VIEW,SHOW VIEW,CREATE ROUTINE,ALTER ROUTINE,CREATE USER,EVENT,TRIGGER,CREATE ROLE,DROP ROLE"
	lacks := func(name string) bool { return !h.lists(privilege{name: name}) }
	return !lacks(allPrivileges) || !slices.ContainsFunc(strings.Split(static, ","), lacks)
}

func (h held) covers(p privilege) bool {
	implied := p.name == "USAGE" || p.name != grantOption && h.everything()
	return implied || h.lists(p) || h.lists(privilege{name: p.name})
}

// standing is an account and what it holds on a wish's scope, under each spelling of that.
type standing struct {
	account *value.Dict
	held    map[scope]held
}

func showGrants(ctx context.Context, s session, w who) ([]string, error) {
	lines, err := column(s.rows(ctx, "SHOW GRANTS FOR "+w.sql()))
	for i, line := range lines {
		open, credentials, _ := cut(line, " IDENTIFIED ")
		if _, _, passes := cut(credentials, " WITH "+grantOption); passes {
			open += " WITH " + grantOption
		}
		lines[i] = open
	}
	return lines, err
}

func (w wish) standing(ctx context.Context, s session) (found standing, err error) {
	if found.account, err = w.who.row(ctx, s); found.account == nil {
		return found, err
	}
	lines, err := showGrants(ctx, s, w.who)
	found.held = map[scope]held{}
	plain := func(on scope) scope { return scope{on.routine, strings.ReplaceAll(on.database, `\`, ""), on.table} }
	for _, line := range lines {
		list, rest, _ := cut(strings.TrimPrefix(line, "GRANT "), " ON ")
		target, rest, _ := cut(rest, " TO ")
		on, _ := parseScope(target)
		privileges, ofRole := parsePrivileges(list)
		if ofRole != nil || plain(on) != plain(w.on) {
			continue
		}
		if _, _, passes := cut(rest, " WITH "+grantOption); passes {
			privileges = append(privileges, privilege{name: grantOption})
		}
		found.held[on] = append(found.held[on], privileges...)
	}
	return found, err
}

func (w wish) granted(found standing) bool {
	var all held
	for _, privileges := range found.held {
		all = append(all, privileges...)
	}
	return found.account != nil && !slices.ContainsFunc(w.privileges, func(p privilege) bool { return !all.covers(p) })
}

// revocations returns the statements that take away what choose picks of each holding.
func (w wish) revocations(found standing, choose func(held) []privilege) (statements []string) {
	for on, holding := range found.held {
		chosen := slices.DeleteFunc(choose(holding), func(p privilege) bool { return p.name == "USAGE" })
		from := " ON " + on.sql() + " FROM " + w.who.sql()
		if held(chosen).lists(privilege{name: allPrivileges}) { // which must stand alone
			if held(chosen).lists(privilege{name: grantOption}) {
				statements = append(statements, "REVOKE "+grantOption+from)
			}
			chosen = []privilege{{name: allPrivileges}}
		}
		if len(chosen) > 0 {
			statements = append(statements, "REVOKE "+privilegeList(chosen)+from)
		}
	}
	return statements
}

func (w wish) revoke(found standing) []string {
	return w.revocations(found, func(h held) []privilege {
		return slices.DeleteFunc(slices.Clone(w.privileges), func(p privilege) bool {
			return !h.lists(p) && (p.column != "" || !h.covers(p))
		})
	})
}

func (w wish) revokeOthers(found standing) []string {
	wanted := held(w.privileges)
	return w.revocations(found, func(h held) []privilege { return slices.DeleteFunc(slices.Clone(h), wanted.covers) })
}

func (w wish) grant() string {
	option := privilege{name: grantOption}
	others := slices.DeleteFunc(slices.Clone(w.privileges), func(p privilege) bool { return p == option })
	statement := "GRANT " + cmp.Or(privilegeList(others), "USAGE") + " ON " + w.on.sql() + " TO " + w.who.sql()
	if slices.Contains(w.privileges, option) {
		statement += " WITH " + grantOption
	}
	return statement
}

// tlsDemand is the argument ssl_option, by the columns of mysql.user that it sets.
type tlsDemand struct{ kind, cipher, issuer, subject string }

// Bind implements bind.Binder.
func (d *tlsDemand) Bind(v value.Value) error {
	if !value.Truthy(v) {
		return nil
	}
	options := value.NewDict()
	for _, item := range value.Listify(v) {
		option, ok := item.(*value.Dict)
		if !ok {
			return fmt.Errorf("must be a list of options such as 'SSL: True', not %s", value.Repr(item))
		}
		for name, setting := range option.All() {
			key := strings.ToUpper(value.Str(name))
			if !slices.Contains([]string{"SSL", "X509", "CIPHER", "ISSUER", "SUBJECT"}, key) {
				return fmt.Errorf("has no option '%v'", name)
			}
			options.Set(key, setting)
		}
	}
	*d = tlsDemand{"", options.Text("CIPHER"), options.Text("ISSUER"), options.Text("SUBJECT")}
	switch {
	case *d != tlsDemand{}:
		d.kind = "SPECIFIED"
	case value.Truthy(options.Get("X509")):
		d.kind = "X509"
	case value.Truthy(options.Get("SSL")):
		d.kind = "ANY"
	}
	return nil
}

// statements returns what makes the account demand d, if it does not yet.
func (d tlsDemand) statements(w who, row *value.Dict) []string {
	present := tlsDemand{kind: row.Text("ssl_type"), cipher: row.Text("ssl_cipher")}
	present.issuer, present.subject = row.Text("x509_issuer"), row.Text("x509_subject")
	if d.kind == "" || d == present {
		return nil
	}
	var demands []string
	for _, pair := range [][2]string{{"CIPHER ", d.cipher}, {"ISSUER ", d.issuer}, {"SUBJECT ", d.subject}} {
		if pair[1] != "" {
			demands = append(demands, pair[0]+literal(pair[1]))
		}
	}
	demand := cmp.Or(strings.Join(demands, " AND "), strings.Replace(d.kind, "ANY", "SSL", 1))
	return []string{"ALTER USER " + w.sql() + " REQUIRE " + demand}
}

func (g grant) look(ctx context.Context, env *function.Env) (wish, standing, error) {
	w, err := g.wish()
	if err != nil {
		return w, standing{}, err
	}
	found, err := with(ctx, env, g.connection, func(s session) (standing, error) { return w.standing(ctx, s) })
	return w, found, err
}

type grantArgs struct {
	grant
	TLS tlsDemand `arg:"ssl_option" doc:"A list of what its connections must have: SSL, X509, CIPHER, ISSUER, SUBJECT."`
}

// give refuses an unknown account, which some servers would create with no password.
func (a grantArgs) give(ctx context.Context, env *function.Env, w wish, found standing, first []string) error {
	if found.account == nil {
		return fmt.Errorf("there is no user %s", w.who)
	}
	return a.exec(ctx, env, slices.Concat(first, a.TLS.statements(w.who, found.account), []string{w.grant()})...)
}

func userGrants(ctx context.Context, env *function.Env, a user) (any, error) {
	return with(ctx, env, a.connection, func(s session) (any, error) {
		if row, err := a.who().row(ctx, s); row == nil {
			return false, err
		}
		return showGrants(ctx, s, a.who())
	})
}

func grantExists(ctx context.Context, env *function.Env, g grant) (bool, error) {
	w, found, err := g.look(ctx, env)
	return w.granted(found), err
}

func grantAdd(ctx context.Context, env *function.Env, a grantArgs) (function.Result, error) {
	w, found, err := a.look(ctx, env)
	if err == nil {
		err = a.give(ctx, env, w, found, nil)
	}
	return succeeded(env, err)
}

func grantRevoke(ctx context.Context, env *function.Env, g grant) (function.Result, error) {
	w, found, err := g.look(ctx, env)
	if err == nil {
		err = g.exec(ctx, env, w.revoke(found)...)
	}
	return succeeded(env, err)
}

type label struct {
	Name string `arg:"name,required" doc:"A name for the state."`
}

func planGrant(ctx context.Context, env *function.Env, a struct {
	label
	grantArgs
	RevokeFirst bool `arg:"revoke_first" doc:"Revoke the account's other privileges on the same database."`
}) (function.Plan, error) {
	w, found, err := a.look(ctx, env)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	var surplus []string
	if a.RevokeFirst {
		surplus = w.revokeOthers(found)
	}
	subject := fmt.Sprintf("Grant %s on %s to %s", a.Grant, a.Database, w.who)
	if w.granted(found) && len(surplus) == 0 && a.TLS.statements(w.who, found.account) == nil {
		return function.Unchanged("%s is already present", subject), nil
	}
	return ensure.Change{
		Would:   "MySQL grant " + a.Name + " is set to be created",
		Done:    subject + " has been added",
		Failed:  fmt.Sprintf(`Failed to execute: "GRANT %s ON %s TO %s"`, a.Grant, a.Database, w.who),
		Changes: value.NewDict(a.Name, "Present"),
	}.By(func(ctx context.Context) error { return a.give(ctx, env, w, found, surplus) }), nil
}

func planRevoke(ctx context.Context, env *function.Env, a struct {
	label
	grant
}) (function.Plan, error) {
	w, found, err := a.look(ctx, env)
	subject := a.Grant + " on " + a.Database
	statements := w.revoke(found)
	if len(statements) == 0 {
		return function.Unchanged("Grant %s to %s is not present, so it cannot be revoked", subject, w.who), err
	}
	return ensure.Change{
		Would:   "MySQL grant " + a.Name + " is set to be revoked",
		Done:    "Grant " + subject + " for " + w.who.String() + " has been revoked",
		Failed:  "Unable to revoke grant " + subject + " for " + w.who.String(),
		Changes: value.NewDict(a.Name, "Absent"),
	}.By(func(ctx context.Context) error { return a.exec(ctx, env, statements...) }), nil
}
