// Package shadow manages passwords and their ageing through the shadow tools.
// A password hash never appears on a command line or in a state's report.
package shadow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/proc"
	"salt/state/value"
)

// NoPassword is the hash of an account whose password was never set.
const NoPassword = "!"

// Entry is one line of the shadow file. A number that is not set is -1.
type Entry struct {
	Name       string `salt:"name"`
	Hash       string `salt:"passwd"`
	LastChange int    `salt:"lstchg"`
	Min        int    `salt:"min"`
	Max        int    `salt:"max"`
	Warn       int    `salt:"warn"`
	Inactive   int    `salt:"inact"`
	Expire     int    `salt:"expire"`
}

// Locked reports whether the password is disabled.
func (e Entry) Locked() bool { return strings.HasPrefix(e.Hash, "!") }

func entries() ([]Entry, error) {
	lines, err := linefile.Read("/etc/shadow")
	return parseEntries(lines), err
}

func parseEntries(lines []string) (all []Entry) {
	for _, line := range lines {
		fields := strings.Split(line, ":")
		if len(fields) < 2 {
			continue
		}
		e := Entry{Name: fields[0], Hash: fields[1]}
		for i, number := range []*int{&e.LastChange, &e.Min, &e.Max, &e.Warn, &e.Inactive, &e.Expire} {
			if *number = -1; i+2 < len(fields) && fields[i+2] != "" {
				*number, _ = strconv.Atoi(fields[i+2])
			}
		}
		all = append(all, e)
	}
	return all
}

// Lookup returns a user's entry, whose Name is "" if there is none.
func Lookup(name string) (Entry, error) {
	all, err := entries()
	if at := slices.IndexFunc(all, func(e Entry) bool { return e.Name == name }); at >= 0 {
		return all[at], nil
	}
	return Entry{}, err
}

// SetHash stores a password hash; an empty one means no password.
func SetHash(ctx context.Context, env *function.Env, name, hash string) error {
	if strings.ContainsAny(name+hash, ":\r\n\x00") {
		return errors.New("a user's name and password hash may hold no colon or line break")
	}
	command := proc.Command{Argv: []string{"chpasswd", "-e"}, Stdin: strings.NewReader(name + ":" + hash + "\n")}
	if hash == "" {
		command = proc.Command{Argv: []string{"passwd", "-d", "--", name}}
	}
	_, err := env.Proc.Check(ctx, command)
	return err
}

// SetLocked locks or unlocks a password. The tool will not unlock one that would then be empty.
func SetLocked(ctx context.Context, env *function.Env, name string, locked bool) error {
	if entry, err := Lookup(name); err != nil || entry.Name != "" && entry.Locked() == locked {
		return err
	}
	option := "-u"
	if locked {
		option = "-l"
	}
	_, err := env.Proc.Output(ctx, "passwd", option, "--", name)
	return err
}

// Age runs chage with options.
func Age(ctx context.Context, env *function.Env, name string, options ...string) error {
	_, err := env.Proc.Output(ctx, slices.Concat([]string{"chage"}, options, []string{"--", name})...)
	return err
}

// Days is a number of days, or a date as the days since 1970.
type Days int

// Bind implements bind.Binder.
func (d *Days) Bind(v value.Value) error {
	if date, err := time.Parse(time.DateOnly, value.Str(v)); err == nil {
		v = int(date.Unix() / (24 * 60 * 60))
	}
	if err := bind.Convert((*int)(d), v); err != nil {
		return fmt.Errorf("must be a number of days or a date such as 2030-01-31, not %.80s", value.Repr(v))
	}
	return nil
}

type named struct {
	Name string `arg:"name,required" doc:"The user."`
}

// Rooted declares Salt's argument for working inside a chroot.
type Rooted struct {
	Root string `arg:"root,unsupported"`
}

type userArgs struct {
	named
	Rooted
}

// Module returns the shadow functions.
func Module() function.Module {
	age := func(name, option, doc string) function.Function {
		return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
			named
			Days Days `arg:"days,required,alias=mindays,alias=maxdays,alias=warndays,alias=inactdays,alias=date,alias=expire" doc:"A number of days, a date, or -1 for none."`
			Rooted
		}) (function.Result, error) {
			return env.Succeeded(Age(ctx, env, a.Name, option, strconv.Itoa(int(a.Days))))
		})
	}
	lock := func(name string, locked bool, doc string) function.Function {
		return function.Define(name, doc, func(ctx context.Context, env *function.Env, a userArgs) (function.Result, error) {
			return env.Succeeded(SetLocked(ctx, env, a.Name, locked))
		})
	}
	return function.Module{Name: "shadow", Functions: []function.Function{
		function.Query("info", "Return a user's password hash and ageing.", info),
		function.Query("list_users", "List the users of the shadow file.", listUsers),
		function.Query("default_hash", "Return the hash of an account that has had no password.",
			func(context.Context, *function.Env, function.NoArgs) (string, error) { return NoPassword, nil }),
		function.Query("gen_password", "Hash a password for the shadow file.", generate),
		function.Define("set_password", "Set a user's password hash.", setPassword),
		function.Define("del_password", "Make a user's password empty.",
			func(ctx context.Context, env *function.Env, a userArgs) (function.Result, error) {
				return env.Succeeded(SetHash(ctx, env, a.Name, ""))
			}),
		lock("lock_password", true, "Disable a user's password."),
		lock("unlock_password", false, "Enable a user's password again."),
		age("set_mindays", "-m", "Set the least days between changes of password."),
		age("set_maxdays", "-M", "Set the most days for which a password is valid."),
		age("set_warndays", "-W", "Set the days of warning before a password expires."),
		age("set_inactdays", "-I", "Set the days after a password expires until the account is locked."),
		age("set_date", "-d", "Set the date of the last change of password."),
		age("set_expire", "-E", "Set the date on which the account expires."),
	}}
}

func info(_ context.Context, _ *function.Env, a userArgs) (*value.Dict, error) {
	entry, err := Lookup(a.Name)
	fields := value.DictFrom(entry)
	if entry.Name == "" {
		for _, key := range fields.Keys() {
			fields.Set(key, "")
		}
	}
	return fields, err
}

func listUsers(context.Context, *function.Env, Rooted) ([]string, error) {
	all, err := entries()
	var names []string
	for _, e := range all {
		names = append(names, e.Name)
	}
	slices.Sort(names)
	return names, err
}

func setPassword(ctx context.Context, env *function.Env, a struct {
	named
	Hash       string `arg:"password,required" doc:"The hash."`
	UseUsermod bool   `arg:"use_usermod" doc:"Accepted; the system's own tool is always used."`
	Rooted
}) (function.Result, error) {
	return env.Succeeded(SetHash(ctx, env, a.Name, a.Hash))
}

func generate(_ context.Context, _ *function.Env, a struct {
	Password  string `arg:"password,required" doc:"The password."`
	Salt      string `arg:"crypt_salt" doc:"The salt; a random one by default."`
	Algorithm string `arg:"algorithm" default:"sha512" doc:"sha512, sha256 or md5."`
}) (string, error) {
	return Crypt(a.Password, a.Salt, a.Algorithm)
}
