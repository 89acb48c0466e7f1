package cmd

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"salt/state/charset"
	"salt/state/function"
	"salt/state/modules/internal/powershell"
	"salt/state/value"
)

// PowerShellModule returns the functions that read PowerShell's objects.
func PowerShellModule() function.Module {
	return function.Module{Name: "cmd", Functions: []function.Function{
		function.Define("powershell", "Run PowerShell, and return its objects as data.", objects),
		function.Define("powershell_all", "Run PowerShell, and return as run_all does, with its objects in result.", allObjects),
	}}
}

type powerShellArgs struct {
	Cmd string `arg:"cmd,required" doc:"The script."`
	options
	Depth     int  `arg:"depth,keyword" default:"2" doc:"How many levels of each object to return."`
	Encode    bool `arg:"encode_cmd,keyword" doc:"Pass the script in base64."`
	ForceList bool `arg:"force_list,keyword" doc:"For powershell_all: make result a list even of one object, or none."`
}

func (a *powerShellArgs) ask(ctx context.Context, env *function.Env) (Report, error) {
	if a.Shell = cmp.Or(a.Shell, "powershell"); !powershell.Is(a.Shell) {
		return Report{}, errors.New("'shell' must be powershell or pwsh")
	}
	l, err := line{text: a.Cmd}, permitted(ctx, env, a.Cmd)
	if err == nil && a.Template != "" {
		l, err = a.render(ctx, env, l)
	}
	if err != nil {
		return Report{}, err
	}
	option, script := "-Command", powershell.AsJSON(l.text, a.Depth)
	if a.Encode {
		wide, err := charset.Encode(script, "utf-16-le", "strict")
		if err != nil {
			return Report{}, err
		}
		option, script = "-EncodedCommand", base64.StdEncoding.EncodeToString([]byte(wide))
	}
	a.Encoding = cmp.Or(a.Encoding, "utf-8")
	return a.run(ctx, env, line{words: powershell.Argv(a.Shell, option, script)}, false)
}

func objects(ctx context.Context, env *function.Env, a powerShellArgs) (value.Value, error) {
	report, err := a.ask(ctx, env)
	if err != nil {
		return nil, err
	}
	if report.Retcode != 0 && !a.IgnoreRetcode {
		return nil, fmt.Errorf("PowerShell exited with status %d: %s", report.Retcode, report.Said())
	}
	answer, err := powershell.Parse(report.Stdout)
	if answer == nil {
		return value.NewDict(), err
	}
	return answer, err
}

func allObjects(ctx context.Context, env *function.Env, a powerShellArgs) (function.Result, error) {
	report, err := a.ask(ctx, env)
	result := runner{pick: func(r Report) value.Value { return r.Dict() }}.result(report, &a.options)
	if err != nil || report.timedOut {
		return result, err
	}
	answer, err := powershell.Parse(report.Stdout)
	all := result.Value.(*value.Dict)
	all.Delete("stdout")
	if a.ForceList {
		all.Set("result", value.NewList(value.Listify(answer)...))
	} else if answer != nil {
		all.Set("result", answer)
	}
	return result, err
}
