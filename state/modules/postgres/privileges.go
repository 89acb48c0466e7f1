package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// kind says where the catalog keeps one type of object.
type kind struct {
	table      string
	prefix     string // of the table's columns
	owner      string // the column
	defaults   string // the letter that acldefault knows it by
	target     string // an expression for its name in a GRANT
	only       string // a further condition
	privileges string
}

func kindOf(objectType string) (kind, error) {
	const class, tables = "o.oid::regclass::text", " AND relkind IN ('r', 'p', 'v', 'm', 'f')"
	switch objectType {
	case "table":
		const privileges = "INSERT SELECT UPDATE DELETE TRUNCATE REFERENCES TRIGGER"
		return kind{"pg_class", "rel", "relowner", "r", class, tables, privileges}, nil
	case "sequence":
		return kind{"pg_class", "rel", "relowner", "s", class, " AND relkind = 'S'", "SELECT UPDATE USAGE"}, nil
	case "function":
		const function = "o.oid::regprocedure::text"
		return kind{"pg_proc", "pro", "proowner", "f", function, " AND prokind <> 'p'", "EXECUTE"}, nil
	case "schema":
		return kind{"pg_namespace", "nsp", "nspowner", "n", "quote_ident(nspname)", "", "USAGE CREATE"}, nil
	case "database":
		return kind{"pg_database", "dat", "datdba", "d", "quote_ident(datname)", "", "CREATE TEMPORARY CONNECT"}, nil
	case "language":
		return kind{"pg_language", "lan", "lanowner", "l", "quote_ident(lanname)", "", "USAGE"}, nil
	case "tablespace":
		return kind{"pg_tablespace", "spc", "spcowner", "t", "quote_ident(spcname)", "", "CREATE"}, nil
	}
	return kind{}, fmt.Errorf("Invalid object_type: %s provided", objectType)
}

// object is what privileges are held on. The name ALL stands for every table, sequence or function of a schema.
type object struct{ name, objectType, schema string }

const membership = "MEMBER"

func (o object) inSchema() bool {
	return slices.Contains([]string{"table", "sequence", "function"}, o.objectType)
}

func (o object) everything() bool { return o.inSchema() && strings.EqualFold(o.name, "ALL") }

// access returns a row for each privilege held on each object meant, and one without any for an object with none.
func (o object) access(ctx context.Context, s server) ([]*value.Dict, error) {
	if o.objectType == "group" {
		return s.query(ctx, `SELECT quote_ident(rolname) AS target, NULL AS owner, pg_get_userbyid(member) AS role,
			'`+membership+`' AS privilege, admin_option AS grantable
			FROM pg_roles r LEFT JOIN pg_auth_members ON roleid = r.oid WHERE rolname = `+literal(o.name))
	}
	k, err := kindOf(o.objectType)
	if err != nil {
		return nil, err
	}
	condition, err := o.condition(ctx, s, k)
	if err != nil {
		return nil, err
	}
	return s.query(ctx, "SELECT "+k.target+" AS target, pg_get_userbyid("+k.owner+`) AS owner,
		CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role,
		privilege_type AS privilege, is_grantable AS grantable FROM `+k.table+` o LEFT JOIN LATERAL
		aclexplode(nullif(coalesce(`+k.prefix+"acl, acldefault('"+k.defaults+"', "+k.owner+`)), '{}')) a ON true
		WHERE `+condition+k.only)
}

func (o object) condition(ctx context.Context, s server, k kind) (string, error) {
	byName := k.prefix + "name = " + literal(o.name)
	bySchema := k.prefix + "namespace = (SELECT oid FROM pg_namespace WHERE nspname = " + literal(o.schema) + ")"
	switch {
	case !o.inSchema():
		return byName, nil
	case o.everything():
		return bySchema, nil
	case o.objectType != "function" || !strings.Contains(o.name, "("):
		return byName + " AND " + bySchema, nil
	}
	// A signature names its types as the user's own search path does.
	lookup := "SELECT pg_catalog.to_regprocedure(" + literal(o.name) + ")::pg_catalog.oid AS it"
	rows, err := s.rows(ctx, "SET search_path = "+identifier(o.schema)+", public;\n", lookup)
	if len(rows) == 0 {
		return "false", err
	}
	return "o.oid = " + literal(rows[0].Text("it")), nil
}

type grant struct {
	Role        string    `arg:"name,required" doc:"The role, or public."`
	ObjectName  string    `arg:"object_name,required" doc:"The object; ALL is each one of the schema."`
	ObjectType  string    `arg:"object_type,required" doc:"table, sequence, function, schema, database, group, etc."`
	Privileges  commaList `arg:"privileges" doc:"The privileges, or ALL; none for a group."`
	GrantOption bool      `arg:"grant_option" doc:"The role may pass them on."`
	Schema      string    `arg:"prepend" default:"public" doc:"The schema of a table, sequence or function."`
}

func (g grant) object() object { return object{g.ObjectName, strings.ToLower(g.ObjectType), g.Schema} }

// wanted checks the privileges, and returns them as the catalog spells them.
func (g grant) wanted() ([]string, error) {
	objectType := g.object().objectType
	if objectType == "group" && len(g.Privileges) > 0 {
		return nil, errors.New("The privileges option should not be set for object_type group")
	}
	if objectType == "group" {
		return []string{membership}, nil
	}
	k, err := kindOf(objectType)
	if err != nil {
		return nil, err
	}
	known := strings.Fields(k.privileges)
	var wanted []string
	for _, privilege := range g.Privileges {
		switch privilege = strings.ToUpper(privilege); privilege {
		case "ALL", "ALL PRIVILEGES":
			wanted = append(wanted, known...)
		case "TEMP":
			wanted = append(wanted, "TEMPORARY")
		default:
			wanted = append(wanted, privilege)
		}
	}
	if objectType == "table" {
		known = append(known, "MAINTAIN") // since PostgreSQL 17
	}
	if len(wanted) == 0 || slices.ContainsFunc(wanted, func(p string) bool { return !slices.Contains(known, p) }) {
		return nil, fmt.Errorf("Invalid privilege(s): %s provided for object %s", g.subject(), objectType)
	}
	return wanted, nil
}

func (g grant) subject() string {
	if g.object().objectType == "group" {
		return g.ObjectName
	}
	return strings.Join(g.Privileges, ",")
}

func (g grant) role() string {
	if g.Role == "PUBLIC" {
		return "public"
	}
	return g.Role
}

// standing is how far a grant holds.
type standing struct {
	targets   []string
	all, some bool
}

func (g grant) standing(ctx context.Context, s server) (found standing, err error) {
	wanted, err := g.wanted()
	if err != nil {
		return found, err
	}
	rows, err := g.object().access(ctx, s)
	if err != nil {
		return found, err
	}
	held := map[string]map[string]bool{}
	for _, row := range rows {
		target, privilege := row.Text("target"), row.Text("privilege")
		if held[target] == nil {
			held[target] = map[string]bool{}
			found.targets = append(found.targets, target)
		}
		if row.Text("role") == g.role() && slices.Contains(wanted, privilege) {
			found.some = true
			if !g.GrantOption || row.Get("grantable") == "t" || row.Text("owner") == g.role() {
				held[target][privilege] = true
			}
		}
	}
	found.all = len(rows) > 0 || g.object().everything()
	// As in Salt, ALL is absent once any part of it is, so that another state may grant that part.
	if strings.Contains(strings.ToUpper(strings.Join(g.Privileges, ",")), "ALL") {
		found.some = false
	}
	for _, privileges := range held {
		complete := !slices.ContainsFunc(wanted, func(p string) bool { return !privileges[p] })
		found.all, found.some = found.all && complete, found.some || complete
	}
	return found, nil
}

// on is the middle of a GRANT or a REVOKE. Call it only once wanted has checked the privileges.
func (g grant) on(targets []string) string {
	list := strings.Join(targets, ", ")
	if g.object().objectType == "group" {
		return list
	}
	return strings.Join(g.Privileges, ", ") + " ON " + g.ObjectType + " " + list
}

// give checks its work, because the server only warns of a grant that it did not make.
func (g grant) give(ctx context.Context, s server, before standing) error {
	if len(before.targets) == 0 {
		return fmt.Errorf("there is no %s %s", g.object().objectType, g.ObjectName)
	}
	statement := "GRANT " + g.on(before.targets) + " TO " + identifier(g.role())
	if g.GrantOption && g.object().objectType == "group" {
		statement += " WITH ADMIN OPTION"
	} else if g.GrantOption {
		statement += " WITH GRANT OPTION"
	}
	if err := s.exec(ctx, statement); err != nil {
		return err
	}
	after, err := g.standing(ctx, s)
	if err == nil && !after.all {
		return errors.New("the connecting role may not grant them")
	}
	return err
}

func (g grant) take(ctx context.Context, s server, before standing) error {
	if err := s.exec(ctx, "REVOKE "+g.on(before.targets)+" FROM "+identifier(g.role())); err != nil {
		return err
	}
	after, err := g.standing(ctx, s)
	if err == nil && after.some {
		return errors.New("another role granted them; revoke them as that role")
	}
	return err
}

// privilegeLogin is a connection in the order that the privilege functions take it.
type privilegeLogin struct {
	Database string `arg:"maintenance_db" doc:"The database that holds the object."`
	User     string `arg:"user" doc:"The role to connect as; the default is postgres.user."`
	Host     string `arg:"host" doc:"The server, or its socket's folder; the default is postgres.host."`
	Port     string `arg:"port" doc:"The port; the default is postgres.port."`
	Password string `arg:"password" doc:"The password to connect with; the default is postgres.pass."`
	runas
}

func (p privilegeLogin) server(env *function.Env) server { return inDatabase(p).server(env) }

type grantArgs struct {
	grant
	privilegeLogin
}

func privilegesList(ctx context.Context, env *function.Env, a struct {
	Name       string `arg:"name,required" doc:"The object."`
	ObjectType string `arg:"object_type,required" doc:"Its type, such as table."`
	Schema     string `arg:"prepend" default:"public" doc:"The schema of a table, sequence or function."`
	privilegeLogin
}) (*value.Dict, error) {
	rows, err := object{a.Name, strings.ToLower(a.ObjectType), a.Schema}.access(ctx, a.server(env))
	holders := value.NewDict()
	for _, row := range rows {
		role, privilege, grantable := row.Text("role"), row.Text("privilege"), row.Get("grantable") == "t"
		switch {
		case role == "":
		case privilege == membership:
			holders.Set(role, grantable)
		default:
			value.Merge(holders, value.NewDict(role, value.NewDict(privilege, grantable)), false)
		}
	}
	return holders, err
}

func hasPrivileges(ctx context.Context, env *function.Env, a grantArgs) (bool, error) {
	found, err := a.standing(ctx, a.server(env))
	return found.all, err
}

func privilegesGrant(ctx context.Context, env *function.Env, a grantArgs) (function.Result, error) {
	found, err := a.standing(ctx, a.server(env))
	if found.all || err != nil {
		return function.Result{Value: false}, err
	}
	return env.Succeeded(a.give(ctx, a.server(env), found))
}

func privilegesRevoke(ctx context.Context, env *function.Env, a grantArgs) (function.Result, error) {
	found, err := a.standing(ctx, a.server(env))
	if !found.some {
		return function.Result{Value: false}, err
	}
	return env.Succeeded(a.take(ctx, a.server(env), found))
}

type grantState struct {
	grant
	Database string `arg:"maintenance_db" doc:"The database that holds the object."`
	stateLogin
}

func planGrant(ctx context.Context, env *function.Env, a grantState) (function.Plan, error) {
	s := a.to(env, a.Database)
	found, err := a.standing(ctx, s)
	if found.all || ensure.NotYet(env, err) != nil {
		return function.Unchanged("The requested privilege(s) are already set"), err
	}
	return ensure.Change{
		Would:   "The privilege(s): " + a.subject() + " are set to be granted to " + a.Role,
		Done:    "The privilege(s): " + a.subject() + " have been granted to " + a.Role,
		Failed:  "Failed to grant privilege(s): " + a.subject() + " to " + a.Role,
		Changes: value.NewDict(a.Role, "Present"),
	}.By(func(ctx context.Context) error { return a.give(ctx, s, found) }), nil
}

func planRevoke(ctx context.Context, env *function.Env, a grantState) (function.Plan, error) {
	s := a.to(env, a.Database)
	found, err := a.standing(ctx, s)
	if !found.some {
		return function.Unchanged("The requested privilege(s) are not set so cannot be revoked"), gone(err)
	}
	return ensure.Change{
		Would:   "The privilege(s): " + a.subject() + " are set to be revoked from " + a.Role,
		Done:    "The privilege(s): " + a.subject() + " have been revoked from " + a.Role,
		Failed:  "Failed to revoke privilege(s): " + a.subject() + " from " + a.Role,
		Changes: value.NewDict(a.Role, "Absent"),
	}.By(func(ctx context.Context) error { return a.take(ctx, s, found) }), nil
}
