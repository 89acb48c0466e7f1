// Package webutil edits the password files of HTTP basic authentication, with htpasswd.
// A password reaches that program on its standard input, never in its arguments.
package webutil

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the webutil functions and states.
func Module() function.Module {
	return function.Module{
		Name: "webutil",
		Functions: []function.Function{
			function.Define("useradd", "Set a user's password, making the file if need be.", Add),
			function.Define("userdel", "Remove a user.", Delete),
			function.Query("verify", "Report whether a password is a user's.", verify),
		},
		States: []function.State{
			function.DefineState("user_exists", "Have a user in a password file.", planExists),
			function.DefineState("user_absent", "Have no such user in a password file.", planAbsent),
		},
	}
}

type entry struct {
	File string `arg:"pwfile,required" doc:"The password file."`
	User string `arg:"user,required" doc:"The user's name."`
}

// Login is the arguments of useradd and verify.
type Login struct {
	entry
	Password string `arg:"password,required" doc:"The password."`
	Options  string `arg:"opts" doc:"Letters for htpasswd, such as B for bcrypt or s for SHA-1."`
	Runas    string `arg:"runas" doc:"The user to run htpasswd as."`
}

func (e entry) check() error {
	if e.File == "" || e.User == "" || strings.Contains(e.User, ":") {
		return errors.New("a password file, and a user's name without a colon, must be given")
	}
	return errors.Join(linefile.OneLine(e.User), proc.Operand("The file", e.File))
}

func (e entry) exists() (bool, error) {
	if err := e.check(); err != nil {
		return false, err
	}
	lines, err := linefile.Read(e.File)
	return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, e.User+":") }), err
}

func (l Login) run(ctx context.Context, env *function.Env, flags string) (cmd.Report, error) {
	if err := l.check(); err != nil {
		return cmd.Report{}, err
	}
	if strings.ContainsAny(l.Password, "\r\n") {
		return cmd.Report{}, errors.New("the password must be a single line")
	}
	argv := []string{"htpasswd", "-i" + flags, l.File, l.User}
	return cmd.Program{Argv: argv, User: l.Runas, Stdin: l.Password + "\n"}.Run(ctx, env)
}

func (l Login) add(ctx context.Context, env *function.Env) (cmd.Report, error) {
	// A c would empty the file, and a b would ask for the password among the arguments.
	flags := strings.NewReplacer("c", "", "b", "", "-", "").Replace(l.Options)
	defer linefile.Lock(filepath.Dir(l.File))()
	if !localfs.Exists(l.File) {
		flags += "c"
	}
	return l.run(ctx, env, flags)
}

// Add is webutil.useradd.
func Add(ctx context.Context, env *function.Env, a Login) (function.Result, error) {
	report, err := a.add(ctx, env)
	return function.Result{Value: report.Dict(), Retcode: report.Retcode}, err
}

func verify(ctx context.Context, env *function.Env, a Login) (bool, error) {
	if exists, err := a.exists(); !exists {
		return false, err
	}
	report, err := a.run(ctx, env, "v")
	return err == nil && report.Retcode == 0, err
}

// Removal is the arguments of userdel.
type Removal struct {
	entry
	Runas string `arg:"runas" doc:"The user to run htpasswd as."`
	All   bool   `arg:"all_results" doc:"Return as cmd.run_all does, and not just the lines printed."`
}

func (r Removal) remove(ctx context.Context, env *function.Env) (cmd.Report, error) {
	if err := r.check(); err != nil {
		return cmd.Report{}, err
	}
	if !localfs.Exists(r.File) {
		return cmd.Report{}, errors.New("The specified htpasswd file does not exist")
	}
	defer linefile.Lock(filepath.Dir(r.File))()
	return cmd.Program{Argv: []string{"htpasswd", "-D", r.File, r.User}, User: r.Runas}.Run(ctx, env)
}

// Delete is webutil.userdel.
func Delete(ctx context.Context, env *function.Env, a Removal) (function.Result, error) {
	report, err := a.remove(ctx, env)
	if a.All {
		return function.Result{Value: report.Dict(), Retcode: report.Retcode}, err
	}
	return function.Result{Value: linefile.Split(report.Said()), Retcode: report.Retcode}, err
}

type userArgs struct {
	Name  string `arg:"name,required" doc:"The user's name."`
	File  string `arg:"htpasswd_file,required" doc:"The password file."`
	Runas string `arg:"runas" doc:"The user to run htpasswd as."`
}

func (a userArgs) pending(
	env *function.Env, deed string, run func(context.Context, *function.Env) (cmd.Report, error),
) (function.Plan, error) {
	if env.Proc.Which("htpasswd") == "" {
		return function.Plan{}, need.Missing(need.Program, "htpasswd", "Command not found: htpasswd")
	}
	comment, changes := fmt.Sprintf("User '%s' is set to be %s htpasswd file", a.Name, deed), value.NewDict(a.Name, true)
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		report, err := run(ctx, env)
		if err != nil || report.Retcode != 0 {
			return function.Failed("%s", report.Said()), err
		}
		return function.Done(report.Stderr, changes), nil
	}), nil
}

func planExists(ctx context.Context, env *function.Env, a struct {
	userArgs
	Password *string `arg:"password" doc:"The password."`
	Options  string  `arg:"options" doc:"Letters for htpasswd, such as B for bcrypt or s for SHA-1."`
	Force    bool    `arg:"force" doc:"Set the password every time."`
	Update   bool    `arg:"update" doc:"Set the password if the user has another."`
}) (function.Plan, error) {
	login := Login{entry: entry{a.File, a.Name}, Options: a.Options, Runas: a.Runas}
	holds, err := login.exists()
	if a.Password == nil && (!holds || a.Force || a.Update) {
		return function.Refused("'password' must be set"), err
	}
	if a.Password != nil {
		login.Password = *a.Password
	}
	if holds && a.Update && !a.Force {
		holds, err = verify(ctx, env, login)
	}
	if err != nil || holds && !a.Force {
		return function.Unchanged("User already known"), err
	}
	return a.pending(env, "added to", login.add)
}

func planAbsent(_ context.Context, env *function.Env, a userArgs) (function.Plan, error) {
	removal := Removal{entry: entry{a.File, a.Name}, Runas: a.Runas}
	if exists, err := removal.exists(); !exists {
		return function.Unchanged("User already not in file"), err
	}
	return a.pending(env, "removed from", removal.remove)
}
