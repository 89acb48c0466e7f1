package postgres

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

type attributes struct {
	CreateDB    *bool     `arg:"createdb,keyword" doc:"It may create databases."`
	CreateRoles *bool     `arg:"createroles,keyword" doc:"It may create roles."`
	Superuser   *bool     `arg:"superuser,keyword" doc:"It is a superuser."`
	Replication *bool     `arg:"replication,keyword" doc:"It may start replication."`
	Inherit     *bool     `arg:"inherit,keyword" doc:"It has the privileges of its groups."`
	Login       *bool     `arg:"login,keyword" doc:"It may log in."`
	Encrypted   hashing   `arg:"encrypted,keyword" doc:"md5 or scram-sha-256; the default is the server's."`
	Groups      commaList `arg:"groups,keyword" doc:"Roles that it belongs to. It leaves no others."`
	ValidUntil  string    `arg:"valid_until,keyword" doc:"When its password expires."`
}

type flag struct {
	argument, keyword, column string
	wanted                    *bool
}

func (a attributes) flags() []flag {
	return []flag{
		{"createdb", "CREATEDB", "can create databases", a.CreateDB},
		{"inherit", "INHERIT", "inherits privileges", a.Inherit},
		{"login", "LOGIN", "can login", a.Login},
		{"createroles", "CREATEROLE", "can create roles", a.CreateRoles},
		{"replication", "REPLICATION", "replication", a.Replication},
		{"superuser", "SUPERUSER", "superuser", a.Superuser},
	}
}

// role is what to make of one. A password of None is left alone, and False removes it.
type role struct {
	attributes
	name        string
	password    value.Value
	connections *int
}

// write creates the role, or alters it if its present description is given.
func (r role) write(ctx context.Context, s server, present *value.Dict) error {
	var options string
	for _, f := range r.flags() {
		switch {
		case f.wanted == nil || present.Get(f.column) == *f.wanted: // only a superuser may even repeat some
		case *f.wanted:
			options += " " + f.keyword
		default:
			options += " NO" + f.keyword
		}
	}
	if r.connections != nil {
		options += " CONNECTION LIMIT " + strconv.Itoa(*r.connections)
	}
	options += clause("VALID UNTIL", literal, r.ValidUntil)
	if r.password == false {
		options += " PASSWORD NULL"
	} else if r.password != nil && r.password != "" {
		verifier, err := r.Encrypted.verifier(ctx, s, r.name, value.Str(r.password))
		if err != nil {
			return err
		}
		options += " PASSWORD " + literal(verifier)
	}
	verb := "ALTER"
	if present == nil {
		verb = "CREATE"
	}
	// The terse form of an error does not quote the statement, and with it the verifier.
	statements := []string{"\\set VERBOSITY terse\n" + verb + " ROLE " + identifier(r.name) + options}
	for _, group := range r.missingGroups(present) {
		statements = append(statements, "GRANT "+identifier(group)+" TO "+identifier(r.name))
	}
	return s.atomically(ctx, statements...)
}

func (r role) missingGroups(present *value.Dict) []string {
	return slices.DeleteFunc(slices.Clone(r.Groups), func(group string) bool {
		return value.Contains(value.Listify(present.Get("groups")), group)
	})
}

func roleNames(ctx context.Context, s server) (*value.Dict, error) {
	return s.described(ctx, `SELECT rolname AS "Name" FROM pg_roles`)
}

func roles(ctx context.Context, s server, passwords bool) (*value.Dict, error) {
	extra := ""
	if passwords {
		extra = ", (SELECT rolpassword FROM pg_authid a WHERE a.oid = r.oid) AS password"
	}
	all, err := s.described(ctx, `SELECT rolname AS "Name", rolsuper AS superuser,
		rolinherit AS "inherits privileges", rolcreaterole AS "can create roles",
		rolcreatedb AS "can create databases", NULL AS "can update system catalogs", rolcanlogin AS "can login",
		rolreplication AS replication, NULL AS connections,
		nullif(rolvaliduntil, 'infinity')::timestamp(0) AS "expiry time", rolconfig AS "defaults variables"`+extra+`,
		to_json(ARRAY(SELECT DISTINCT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid)) AS groups
		FROM pg_roles r`)
	if err != nil {
		return nil, err
	}
	for _, name := range all.Keys() {
		row := all.Dict(name)
		for _, f := range (attributes{}).flags() {
			row.Set(f.column, row.Get(f.column) == "t")
		}
		for _, column := range []string{"can update system catalogs", "connections", "expiry time"} {
			if row.Get(column) == "" {
				row.Set(column, nil)
			}
		}
		groups, err := value.ParseJSON([]byte(row.Text("groups")))
		if err != nil {
			return nil, err
		}
		row.Set("groups", groups)
	}
	return all, nil
}

type withPasswords struct {
	Passwords bool `arg:"return_password" doc:"Include password hashes."`
}

func userList(ctx context.Context, env *function.Env, a struct {
	connection
	withPasswords
}) (*value.Dict, error) {
	return roles(ctx, a.server(env), a.Passwords)
}

func roleGet(ctx context.Context, env *function.Env, a struct {
	named
	withPasswords
}) (value.Value, error) {
	all, err := roles(ctx, a.server(env), a.Passwords)
	return all.Get(a.Name), err
}

type roleName struct {
	Name string `arg:"username,required,alias=groupname" doc:"The role."`
	connection
}

func (r roleName) server(env *function.Env) server { return named(r).server(env) }

type roleArgs struct {
	roleName
	attributes
	RolePassword value.Value `arg:"rolepassword,keyword" doc:"Its password, or a hash of it; False removes it."`
	Connections  *int        `arg:"connlimit,keyword" doc:"The most sessions that it may have."`
}

// write returns False for a role that exists and is to be created, or the reverse.
func (a roleArgs) write(ctx context.Context, env *function.Env, create bool) (function.Result, error) {
	all, err := roles(ctx, a.server(env), false)
	if err != nil || all.Has(a.Name) == create {
		return function.Result{Value: false}, err
	}
	wanted := role{a.attributes, a.Name, a.RolePassword, a.Connections}
	return env.Succeeded(wanted.write(ctx, a.server(env), all.Dict(a.Name)))
}

func userCreate(ctx context.Context, env *function.Env, a roleArgs) (function.Result, error) {
	a.Login = cmp.Or(a.Login, new(true))
	return a.write(ctx, env, true)
}

func groupCreate(ctx context.Context, env *function.Env, a roleArgs) (function.Result, error) {
	return a.write(ctx, env, true)
}

func roleUpdate(ctx context.Context, env *function.Env, a roleArgs) (function.Result, error) {
	return a.write(ctx, env, false)
}

func roleRemove(ctx context.Context, env *function.Env, a roleName) (function.Result, error) {
	return env.Succeeded(a.server(env).exec(ctx, "DROP ROLE "+identifier(a.Name)))
}

type roleState struct {
	stateArgs
	attributes
	RolePassword    value.Value `arg:"password" doc:"Its password, or a hash of it; False removes it."`
	DefaultPassword value.Value `arg:"default_password" doc:"A password that is set only when it is created."`
	RefreshPassword bool        `arg:"refresh_password" doc:"Set the password on every run, without reading it."`
}

func planUser(ctx context.Context, env *function.Env, a roleState) (function.Plan, error) {
	return a.plan(ctx, a.server(env), "User")
}

func planGroup(ctx context.Context, env *function.Env, a roleState) (function.Plan, error) {
	return a.plan(ctx, a.server(env), "Group")
}

func (a roleState) plan(ctx context.Context, s server, title string) (function.Plan, error) {
	wanted := role{attributes: a.attributes, name: a.Name, password: a.RolePassword}
	if wanted.password == "" {
		wanted.password = nil
	}
	all, err := roles(ctx, s, wanted.password != nil && !a.RefreshPassword)
	if ensure.NotYet(s.env, err) != nil {
		return function.Plan{}, err
	}
	present := all.Dict(a.Name)
	change, verb := ensure.Change{Changes: value.NewDict(a.Name, "Present")}, "create"
	if present == nil {
		wanted.Login = cmp.Or(a.Login, new(title == "User"))
		if wanted.password == nil {
			wanted.password = a.DefaultPassword
		}
	} else {
		if !a.RefreshPassword && wanted.hasPassword(present.Text("password")) {
			wanted.password = nil
		}
		differences, err := wanted.differences(ctx, s, present)
		if err != nil || differences.Len() == 0 {
			return function.Unchanged("%s %s is already present", title, a.Name), err
		}
		change.Changes, verb = value.NewDict(a.Name, differences), "update"
		change.Planned = change.Changes
	}
	subject := strings.ToLower(title) + " " + a.Name
	change.Would = title + " " + a.Name + " is set to be " + verb + "d"
	change.Done = "The " + subject + " has been " + verb + "d"
	change.Failed = "Failed to " + verb + " " + subject
	return change.By(func(ctx context.Context) error { return wanted.write(ctx, s, present) }), nil
}

func (r role) hasPassword(stored string) bool {
	if r.password == false {
		return stored == ""
	}
	return r.Encrypted.accepts(stored, r.name, value.Str(r.password))
}

func (r role) differences(ctx context.Context, s server, present *value.Dict) (*value.Dict, error) {
	differences := value.NewDict()
	for _, f := range r.flags() {
		if f.wanted != nil && present.Get(f.column) != *f.wanted {
			differences.Set(f.argument, *f.wanted)
		}
	}
	if r.password != nil {
		differences.Set("password", true)
	}
	if r.ValidUntil != "" {
		expiry, err := s.scalar(ctx, "nullif("+literal(r.ValidUntil)+"::timestamptz, 'infinity')::timestamp(0)")
		if err != nil {
			return nil, err
		}
		if expiry != present.Text("expiry time") {
			differences.Set("valid_until", r.ValidUntil)
		}
	}
	if missing := r.missingGroups(present); len(missing) > 0 {
		differences.Set("groups", value.Strings(missing))
	}
	return differences, nil
}

func planRoleAbsent(title string) func(context.Context, *function.Env, stateArgs) (function.Plan, error) {
	return func(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
		return planDrop(ctx, a.server(env), roleNames, title, a.Name, "DROP ROLE "+identifier(a.Name))
	}
}

// planDrop is the plan of most "absent" states.
func planDrop(ctx context.Context, s server, of catalog, title, name, statement string) (function.Plan, error) {
	all, err := of(ctx, s)
	if gone(err) != nil {
		return function.Plan{}, err
	}
	subject := title + " " + name
	if !all.Has(name) {
		return function.Unchanged("%s is not present, so it cannot be removed", subject), nil
	}
	return ensure.Change{
		Would:   subject + " is set to be removed",
		Done:    subject + " has been removed",
		Failed:  subject + " failed to be removed",
		Changes: value.NewDict(name, "Absent"),
	}.By(func(ctx context.Context) error { return s.exec(ctx, statement) }), nil
}
