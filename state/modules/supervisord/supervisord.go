// Package supervisord controls the programs of Supervisor, with supervisorctl.
// A state succeeds only if the programs are then seen to be as it asks.
package supervisord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/serial"
	"salt/state/value"
)

// Module returns the supervisord functions and states.
func Module() function.Module {
	return function.Module{
		Name: "supervisord",
		Functions: []function.Function{
			function.Define("start", "Start a program or a group.", verb("start").run),
			function.Define("stop", "Stop a program or a group.", verb("stop").run),
			function.Define("restart", "Restart a program or a group.", verb("restart").run),
			function.Define("add", "Take up a program that is new in the config.", verb("add").run),
			function.Define("remove", "Drop a program that is stopped.", verb("remove").run),
			function.Define("reread", "Read the config again, and say what changed.", reread),
			function.Define("update", "Read the config again, and act on what changed.", update),
			function.Define("status", "Return each program's state and the reason.", status),
			function.Define("status_raw", "Return what supervisorctl status prints.", verb("status").run),
			function.Define("status_bool", "Report whether a program is in a state.", statusIs),
			function.Define("custom", "Run any command of supervisorctl.", custom),
			function.Query("options", "Return a program's section of the config.", options),
		},
		States: []function.State{
			function.DefineWatcher("running", "Have a program, or a group, running.", planRunning, planRestarted),
			function.DefineState("dead", "Have a program, or a group, stopped.", planDead),
		},
	}
}

// control says how to reach one Supervisor.
type control struct {
	User string `arg:"user" doc:"The user to run supervisorctl as."`
	Conf string `arg:"conf_file" doc:"Supervisor's config file."`
	Bin  string `arg:"bin_env" doc:"The path of supervisorctl, or of a virtualenv that has it."`
}

// configured fills in the config's supervisord.conf_file and supervisord.bin_env.
func (c control) configured(env *function.Env) control {
	c.Conf = cmp.Or(c.Conf, env.Opts.Text("supervisord.conf_file"))
	c.Bin = cmp.Or(c.Bin, env.Opts.Text("supervisord.bin_env"), "supervisorctl")
	if filepath.IsAbs(c.Bin) && localfs.IsDir(c.Bin) {
		c.Bin = filepath.Join(c.Bin, "bin", "supervisorctl")
	}
	return c
}

func (c control) run(ctx context.Context, env *function.Env, arguments ...string) (cmd.Report, error) {
	c = c.configured(env)
	argv := []string{c.Bin}
	if c.Conf != "" {
		if _, err := os.Stat(c.Conf); err != nil {
			return cmd.Report{}, err
		}
		argv = append(argv, "-c", c.Conf)
	}
	return cmd.Program{Argv: append(argv, arguments...), User: c.User}.Run(ctx, env)
}

// must is run for a command that has to succeed. Before version 4, supervisorctl says so only in words.
func (c control) must(ctx context.Context, env *function.Env, arguments ...string) (string, error) {
	report, err := c.run(ctx, env, arguments...)
	if err == nil && (report.Retcode != 0 || strings.Contains(report.Stdout, "ERROR")) {
		err = fmt.Errorf("supervisorctl %s failed: %s", strings.Join(arguments, " "), report.Said())
	}
	return report.Stdout, err
}

func (c control) say(ctx context.Context, env *function.Env, arguments ...string) (function.Result, error) {
	report, err := c.run(ctx, env, arguments...)
	return function.Result{Value: report.Said(), Retcode: report.Retcode}, err
}

type namedArgs struct {
	Name string `arg:"name" default:"all" doc:"A program, or a group as 'name:'."`
	control
}

type verb string

func (v verb) run(ctx context.Context, env *function.Env, a namedArgs) (function.Result, error) {
	if err := proc.Operand("The name", a.Name); err != nil {
		return function.Result{}, err
	}
	name := strings.TrimSuffix(a.Name, "*")
	if v == "add" || v == "remove" {
		name = groupOf(name)
	}
	return a.say(ctx, env, string(v), name)
}

func groupOf(name string) string {
	group, _, _ := strings.Cut(name, ":")
	return group
}

func reread(ctx context.Context, env *function.Env, a control) (function.Result, error) {
	return a.say(ctx, env, "reread")
}

func update(ctx context.Context, env *function.Env, a struct {
	control
	Name string `arg:"name" default:"all" doc:"Only this group."`
}) (function.Result, error) {
	return a.say(ctx, env, "update", groupOf(a.Name))
}

func custom(ctx context.Context, env *function.Env, a struct {
	Command string `arg:"command,required" doc:"The command and its arguments."`
	control
}) (function.Result, error) {
	words, err := proc.Split(a.Command)
	if err != nil || len(words) == 0 {
		return function.Result{}, cmp.Or(err, errors.New("the command is empty"))
	}
	return a.say(ctx, env, words...)
}

type process struct {
	name   string
	State  string `salt:"state"`
	Reason string `salt:"reason"`
}

// processes returns those that a name stands for: a program, a group with its colon, or all.
func (c control) processes(ctx context.Context, env *function.Env, name string) (found []process, err error) {
	report, err := c.run(ctx, env, "status")
	if err != nil {
		return nil, err
	}
	if report.Stdout == "" && report.Retcode != 0 {
		return nil, fmt.Errorf("supervisorctl failed: %s", report.Said())
	}
	all, ok := parseStatus(report.Stdout)
	if !ok {
		return nil, need.Missing(need.Service, "supervisor", "Supervisor does not answer: %s", report.Said())
	}
	for _, p := range all {
		if name == "all" || name == p.name || strings.TrimSuffix(name, "*") == groupOf(p.name)+":" {
			found = append(found, p)
		}
	}
	return found, nil
}

// parseStatus reports false for a complaint, which supervisorctl prints where the list would be.
func parseStatus(out string) (all []process, ok bool) {
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		if len(words) < 2 || words[1] != strings.ToUpper(words[1]) {
			return nil, false
		}
		_, reason, _ := strings.Cut(line, " "+words[1])
		all = append(all, process{words[0], words[1], strings.TrimSpace(reason)})
	}
	return all, true
}

func status(ctx context.Context, env *function.Env, a namedArgs) (*value.Dict, error) {
	found, err := a.processes(ctx, env, a.Name)
	byName := value.NewDict()
	for _, p := range found {
		byName.Set(p.name, value.From(p))
	}
	return byName, err
}

func statusIs(ctx context.Context, env *function.Env, a struct {
	Name     string `arg:"name,required" doc:"The program."`
	Expected string `arg:"expected_state" default:"RUNNING" doc:"The state."`
	control
}) (bool, error) {
	found, err := a.processes(ctx, env, a.Name)
	differs := func(p process) bool { return !strings.EqualFold(p.State, a.Expected) }
	return len(found) > 0 && !slices.ContainsFunc(found, differs), err
}

func options(_ context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The program."`
	Conf string `arg:"conf_file" doc:"The config file; by default Supervisor's own."`
}) (*value.Dict, error) {
	path := control{Conf: a.Conf}.configured(env).Conf
	if path == "" && localfs.Exists("/etc/supervisor/supervisord.conf") {
		path = "/etc/supervisor/supervisord.conf"
	}
	text, err := localfs.ReadText(cmp.Or(path, "/etc/supervisord.conf"))
	if err != nil {
		return nil, err
	}
	format, _ := serial.Named("configparser")
	loaded, err := format.Load(text)
	sections, _ := loaded.(*value.Dict)
	section := sections.Dict("program:" + a.Name)
	if err != nil || section == nil {
		return nil, cmp.Or(err, fmt.Errorf("Process '%s' not found", a.Name))
	}
	for key := range section.All() {
		text, _, _ := strings.Cut(section.Text(key), " ;")
		text = strings.TrimSpace(text)
		section.Set(key, text)
		if word := strings.ToLower(text); word == "true" || word == "false" {
			section.Set(key, word == "true")
		}
	}
	return section, nil
}
