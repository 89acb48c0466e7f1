// Package sysrc keeps settings in FreeBSD's rc.conf files, through the system's own sysrc.
package sysrc

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// Module returns the sysrc states.
func Module() function.Module {
	return function.Module{Name: "sysrc", States: []function.State{
		function.DefineState("managed", "Give a variable its value.", managed),
		function.DefineState("absent", "Remove a variable.", absent),
	}}
}

type variable struct {
	Name string `arg:"name,required" doc:"The variable."`
	File string `arg:"file,keyword" doc:"The file, if not one of the usual ones."`
	Jail string `arg:"jail,keyword" doc:"The jail whose files are meant."`
}

func (v variable) run(ctx context.Context, env *function.Env, words ...string) (string, error) {
	if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(v.Name) {
		return "", fmt.Errorf("'%s' is not the name of a variable", v.Name)
	}
	argv := []string{"sysrc"}
	if v.File != "" {
		argv = append(argv, "-f", v.File)
	}
	if v.Jail != "" {
		argv = append(argv, "-j", v.Jail)
	}
	return env.Proc.Output(ctx, append(argv, words...)...)
}

// current lists only what the files set, since asking for one variable would also find its default.
func (v variable) current(ctx context.Context, env *function.Env) (text string, set bool, _ error) {
	listing, err := v.run(ctx, env, "-a")
	for line := range strings.Lines(listing) {
		if text, set = strings.CutPrefix(line, v.Name+":"); set {
			return strings.TrimSuffix(strings.TrimPrefix(text, " "), "\n"), true, err
		}
	}
	return "", false, err
}

func (v variable) change(env *function.Env, old, wanted value.Value, words ...string) function.Plan {
	changes := value.NewDict("old", old, "new", wanted)
	return ensure.Change{
		Would: `The value of "` + v.Name + `" will be changed!`, Planned: changes,
		Done: `The value of "` + v.Name + `" was changed!`, Changes: changes, Failed: "sysrc failed",
	}.By(func(ctx context.Context) error {
		_, err := v.run(ctx, env, words...)
		return err
	})
}

func managed(ctx context.Context, env *function.Env, a struct {
	variable
	Value value.Value `arg:"value,required" doc:"Its value; True and False are YES and NO."`
}) (function.Plan, error) {
	wanted := value.Str(a.Value)
	if on, isSwitch := a.Value.(bool); isSwitch {
		wanted = map[bool]string{true: "YES", false: "NO"}[on]
	}
	text, set, err := a.current(ctx, env)
	if err != nil || set && text == wanted {
		return function.Unchanged("%s is already set to the desired value.", a.Name), err
	}
	return a.change(env, text, wanted, a.Name+"="+wanted), nil
}

func absent(ctx context.Context, env *function.Env, a variable) (function.Plan, error) {
	text, set, err := a.current(ctx, env)
	if err != nil || !set {
		return function.Unchanged(`"%s" is already absent.`, a.Name), err
	}
	return a.change(env, text, nil, "-x", a.Name), nil
}
