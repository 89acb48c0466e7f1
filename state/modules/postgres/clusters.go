package postgres

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/config"
	"salt/state/modules/internal/ensure"
	"salt/state/proc"
	"salt/state/value"
)

type datadir struct {
	Path string `arg:"name,required" doc:"The data directory."`
}

func (d datadir) exists() bool { return localfs.IsFile(filepath.Join(d.Path, "PG_VERSION")) }

type initdb struct {
	datadir
	Auth      string `arg:"auth" default:"password" doc:"How local users are authenticated."`
	User      string `arg:"user" doc:"The superuser's name; the default is that of runas."`
	Password  string `arg:"password" doc:"The superuser's password."`
	Encoding  string `arg:"encoding" default:"UTF8" doc:"The default character set."`
	Locale    string `arg:"locale" doc:"The default locale."`
	WALDir    string `arg:"waldir" doc:"The folder for the write-ahead log."`
	Checksums bool   `arg:"checksums" doc:"Keep checksums of data pages."`
	Account   string `arg:"runas" doc:"The system account that runs initdb."`
}

// option is --name=text, or nothing for an empty text.
func option(argv []string, name, text string) []string {
	if text == "" {
		return argv
	}
	return append(argv, "--"+name+"="+text)
}

func (a initdb) run(ctx context.Context, env *function.Env) error {
	defaults, err := config.Options[settings](ctx, env)
	if err != nil {
		return err
	}
	program, err := defaults.program(env, "initdb")
	if err != nil {
		return err
	}
	owner := cmp.Or(a.Account, serverAccount(env))
	argv := []string{program, "--pgdata=" + a.Path, "--username=" + cmp.Or(a.User, owner), "--auth=" + a.Auth}
	argv = option(argv, "encoding", a.Encoding)
	argv = option(argv, "locale", a.Locale)
	if a.WALDir != "" {
		argv = append(argv, "-X", a.WALDir) // its long name changed in version 10
	}
	if a.Checksums {
		argv = append(argv, "--data-checksums")
	}
	if a.Password != "" {
		path, err := passwordFile(a.Password, owner)
		if err != nil {
			return err
		}
		defer os.Remove(path)
		argv = option(argv, "pwfile", path)
	}
	command := proc.Command{Argv: argv, User: owner, Dir: "/", CleanEnv: true, Timeout: defaults.Timeout}
	_, err = env.Proc.Check(ctx, command)
	return err
}

func passwordFile(password, owner string) (string, error) {
	user, err := account.LookupUser(owner)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "initdb")
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.WriteString(password)
	if err == nil {
		err = file.Chown(user.UID, -1)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return file.Name(), err
}

func datadirExists(_ context.Context, _ *function.Env, d datadir) (bool, error) {
	return d.exists(), nil
}

func datadirInit(ctx context.Context, env *function.Env, a initdb) (function.Result, error) {
	if a.exists() {
		return function.Result{Value: false}, nil
	}
	return env.Succeeded(a.run(ctx, env))
}

func planInitdb(_ context.Context, env *function.Env, a initdb) (function.Plan, error) {
	subject := "Postgres data directory " + a.Path
	if a.exists() {
		return function.Unchanged("%s is already present", subject), nil
	}
	return ensure.Change{
		Would:   subject + " is set to be initialized",
		Done:    subject + " has been initialized",
		Failed:  subject + " initialization failed",
		Changes: value.NewDict(a.Path, "Present"),
	}.By(func(ctx context.Context) error { return a.run(ctx, env) }), nil
}

type cluster struct {
	Version string `arg:"version,required" doc:"The major version of PostgreSQL."`
	Name    string `arg:"name" default:"main" doc:"The cluster."`
}

func (c cluster) key() string { return c.Version + "/" + c.Name }

type newCluster struct {
	cluster
	Port        int    `arg:"port" doc:"Its port; the default is the next free one."`
	Locale      string `arg:"locale" doc:"Its default locale."`
	Encoding    string `arg:"encoding" doc:"Its default character set."`
	Datadir     string `arg:"datadir" doc:"Its data directory."`
	GroupAccess bool   `arg:"allow_group_access" doc:"Let the owner's group read its files."`
	Checksums   bool   `arg:"data_checksums" doc:"Keep checksums of data pages."`
	SegmentSize string `arg:"wal_segsize" doc:"The size of a log segment, in megabytes."`
}

func clusters(ctx context.Context, env *function.Env) (*value.Dict, error) {
	out, err := env.Proc.Output(ctx, "pg_lsclusters", "--no-header")
	all := value.NewDict()
	for line := range strings.Lines(out) {
		f := strings.Fields(line)
		if len(f) < 7 {
			continue
		}
		port, _ := strconv.Atoi(f[2])
		all.Set(f[0]+"/"+f[1], value.NewDict("port", port, "status", f[3], "user", f[4], "datadir", f[5], "log", f[6]))
	}
	return all, err
}

func (c cluster) tool(ctx context.Context, env *function.Env, argv []string, rest ...string) (proc.Result, error) {
	if err := cmp.Or(proc.Operand("The version", c.Version), proc.Operand("The cluster", c.Name)); err != nil {
		return proc.Result{}, err
	}
	return env.Proc.Check(ctx, proc.Command{Argv: append(append(argv, c.Version, c.Name), rest...), Dir: "/"})
}

func clusterCreate(ctx context.Context, env *function.Env, a newCluster) (*value.Dict, error) {
	argv := []string{"pg_createcluster"}
	if a.Port != 0 {
		argv = option(argv, "port", strconv.Itoa(a.Port))
	}
	argv = option(argv, "locale", a.Locale)
	argv = option(argv, "encoding", a.Encoding)
	argv = option(argv, "datadir", a.Datadir)
	forInitdb := option([]string{"--"}, "wal-segsize", a.SegmentSize)
	if a.GroupAccess {
		forInitdb = append(forInitdb, "--allow-group-access")
	}
	if a.Checksums {
		forInitdb = append(forInitdb, "--data-checksums")
	}
	result, err := a.tool(ctx, env, argv, forInitdb...)
	return report(result), err
}

type oldCluster struct {
	cluster
	Stop bool `arg:"stop" doc:"Stop it first."`
}

func clusterRemove(ctx context.Context, env *function.Env, a oldCluster) (*value.Dict, error) {
	argv := []string{"pg_dropcluster"}
	if a.Stop {
		argv = append(argv, "--stop")
	}
	result, err := a.tool(ctx, env, argv)
	reported := report(result)
	reported.Set("changes", "Successfully removed cluster "+a.key())
	return reported, err
}

func clusterList(ctx context.Context, env *function.Env, a struct {
	Verbose bool `arg:"verbose" doc:"Describe each one."`
}) (value.Value, error) {
	all, err := clusters(ctx, env)
	if a.Verbose {
		return all, err
	}
	return value.NewList(all.Keys()...), err
}

func clusterExists(ctx context.Context, env *function.Env, c cluster) (bool, error) {
	all, err := clusters(ctx, env)
	return all.Has(c.key()), err
}

func planCluster(ctx context.Context, env *function.Env, a newCluster) (function.Plan, error) {
	all, err := clusters(ctx, env)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	if present := all.Dict(a.key()); present != nil {
		moved := a.Datadir != "" && filepath.Clean(a.Datadir) != filepath.Clean(present.Text("datadir"))
		if moved || a.Port != 0 && a.Port != present.Get("port") {
			return function.Refused("Cluster %s has wrong parameters which couldn't be changed on fly.", a.key()), nil
		}
		return function.Unchanged("Cluster %s is already present", a.key()), nil
	}
	return ensure.Change{
		Would:   "Cluster " + a.key() + " is set to be created",
		Done:    "The cluster " + a.key() + " has been created",
		Failed:  "Failed to create cluster " + a.key(),
		Changes: value.NewDict(a.key(), "Present"),
	}.By(func(ctx context.Context) error {
		_, err := clusterCreate(ctx, env, a)
		return err
	}), nil
}

func planClusterAbsent(ctx context.Context, env *function.Env, c cluster) (function.Plan, error) {
	present, err := clusterExists(ctx, env, c)
	if !present {
		return function.Unchanged("Cluster %s is not present, so it cannot be removed", c.key()), ensure.NotYet(env, err)
	}
	return ensure.Change{
		Would:   "Cluster " + c.key() + " is set to be removed",
		Done:    "Cluster " + c.key() + " has been removed",
		Failed:  "Failed to remove cluster " + c.key(),
		Changes: value.NewDict(c.Name, "Absent"),
	}.By(func(ctx context.Context) error {
		_, err := clusterRemove(ctx, env, oldCluster{c, true})
		return err
	}), nil
}
