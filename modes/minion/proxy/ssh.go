package proxy

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/store"
	"salt/state/value"
)

// sshHost is a machine reached with the system's ssh. Its host key is always checked, and never learnt.
type sshHost struct {
	Host       string      `arg:"host,required"`
	Port       int         `arg:"port" default:"22"`
	User       string      `arg:"username,alias=user" default:"root"`
	Identity   string      `arg:"identity_file,alias=priv"`
	HostKey    string      `arg:"host_key"`
	KnownHosts string      `arg:"known_hosts"`
	Password   value.Value `arg:"password,unsupported"`
}

func newSSHHost(described *value.Dict, cacheDir string) (h sshHost, err error) {
	if err := bind.Settings(&h, described); err != nil || h.HostKey == "" {
		return h, err
	}
	h.KnownHosts = filepath.Join(cacheDir, "known_hosts")
	if err := store.OwnDir(cacheDir, 0o755); err != nil {
		return h, err
	}
	return h, store.WriteFile(h.KnownHosts, []byte("* "+strings.TrimSpace(h.HostKey)+"\n"), 0o600)
}

// wrap turns a command into the ssh command that runs it on the host.
func (h sshHost) wrap(command proc.Command) proc.Command {
	argv := []string{"ssh", "-T", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes", "-o", "LogLevel=ERROR",
		"-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=15", "-p", strconv.Itoa(h.Port), "-l", h.User}
	if h.KnownHosts != "" {
		argv = append(argv, "-o", "UserKnownHostsFile="+strconv.Quote(h.KnownHosts), "-o", "GlobalKnownHostsFile=/dev/null")
	}
	if h.Identity != "" {
		argv = append(argv, "-o", "IdentitiesOnly=yes", "-i", h.Identity)
	}
	var line []string
	if command.Dir != "" {
		line = append(line, "cd", "--", proc.Quote(command.Dir), "&&")
	}
	if command.Umask != nil {
		line = append(line, fmt.Sprintf("umask %04o &&", *command.Umask))
	}
	if line = append(line, "exec"); command.User != "" {
		line = append(line, "sudo -n -u", proc.Quote(command.User), "--")
	}
	line = append(line, "env", proc.Quote(slices.Concat(command.Env, command.Argv)...))
	command.Argv = append(argv, "--", h.Host, strings.Join(line, " "))
	command.Dir, command.User, command.Group, command.Umask, command.Env = "", "", "", nil, nil
	return command
}

// remoteArgs are those of Salt's cmd arguments that mean something on another machine.
type remoteArgs struct {
	Command string        `arg:"cmd,required,alias=name" doc:"The command line, for the host's shell."`
	Dir     string        `arg:"cwd" doc:"The folder to run it in."`
	Stdin   string        `arg:"stdin" doc:"Its input."`
	User    string        `arg:"runas,keyword" doc:"Run it as this user, through sudo."`
	Shell   string        `arg:"shell,keyword" default:"/bin/sh" doc:"The shell."`
	Env     value.Value   `arg:"env,keyword" doc:"Variables to set: a dict, or a list of them."`
	Timeout time.Duration `arg:"timeout,keyword" doc:"Seconds after which to hang up."`
	Ignore  bool          `arg:"ignore_retcode,keyword" doc:"Do not let its exit status fail the job."`
	Always  bool          `arg:"python_shell,keyword" doc:"Not needed: the command always goes to a shell."`
}

// sshFailure is how ssh exits for a fault of its own, though a command may too.
const sshFailure = 255

type remoteResult struct {
	PID     int    `salt:"pid"`
	Retcode int    `salt:"retcode"`
	Stdout  string `salt:"stdout"`
	Stderr  string `salt:"stderr"`
}

func (a remoteArgs) run(ctx context.Context, env *function.Env, merge bool) (remoteResult, error) {
	command := proc.Command{
		Argv: []string{a.Shell, "-c", a.Command}, Dir: a.Dir, User: a.User, Stdin: strings.NewReader(a.Stdin), Timeout: a.Timeout, MergeStderr: merge,
	}
	for _, item := range value.Listify(a.Env) {
		variables, _ := item.(*value.Dict)
		for name, text := range variables.All() {
			command.Env = append(command.Env, value.Str(name)+"="+value.Str(text))
		}
	}
	result, err := env.Proc.Run(ctx, command)
	if result.TimedOut {
		err = fmt.Errorf("%s : Timed out after %v seconds", a.Command, a.Timeout.Seconds())
	}
	// A condition must not take a host that cannot be reached for an answer.
	if err == nil && a.Ignore && result.Exit == sshFailure {
		_, err = env.Proc.Output(ctx, "true")
	}
	return remoteResult{result.PID, result.Exit, strings.TrimRight(result.Stdout, " \r\n"), strings.TrimRight(result.Stderr, " \r\n")}, err
}

func sshModules() []function.Module {
	runner := func(name, doc string, merge bool, pick func(remoteResult) value.Value) function.Function {
		return function.Define(name, doc, func(ctx context.Context, env *function.Env, a remoteArgs) (function.Result, error) {
			result, err := a.run(ctx, env, merge)
			if a.Ignore {
				return function.Result{Value: pick(result)}, err
			}
			return function.Result{Value: pick(result), Retcode: result.Retcode}, err
		})
	}
	stdout := func(r remoteResult) value.Value { return r.Stdout }
	idle := func(context.Context, *function.Env, remoteArgs) (function.Plan, error) { return function.Plan{}, nil }
	return []function.Module{{
		Name: "cmd",
		Functions: []function.Function{
			runner("run", "Run a command on the host, and return its output with standard error.", true, stdout),
			runner("shell", "The same as cmd.run.", true, stdout),
			runner("run_stdout", "Run a command on the host, and return its output.", false, stdout),
			runner("run_stderr", "Run a command on the host, and return its standard error.", false, func(r remoteResult) value.Value { return r.Stderr }),
			runner("retcode", "Run a command on the host, and return its exit status.", false, func(r remoteResult) value.Value { return r.Retcode }),
			runner("run_all", "Run a command on the host, and return all that came of it.", false, func(r remoteResult) value.Value { return r }),
		},
		States: []function.State{
			function.DefineWatcher("run", "Run a command on the host.", planRemote, planRemote),
			function.DefineWatcher("wait", "Run a command on the host when a watched state changes.", idle, planRemote),
		},
	}, {
		Name: "test",
		Functions: []function.Function{
			function.Query("ping", "Return True if the host can be logged in to.", func(ctx context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
				_, err := env.Proc.Output(ctx, "true")
				return err == nil, err
			}),
		},
	}}
}

func planRemote(_ context.Context, env *function.Env, a remoteArgs) (function.Plan, error) {
	comment := `Command "` + a.Command + `" `
	return function.Pending(comment+"would have been executed", value.NewDict("cmd", a.Command), func(ctx context.Context) (function.Outcome, error) {
		result, err := a.run(ctx, env, false)
		outcome := function.Done(comment+"run", value.DictFrom(result))
		if result.Retcode != 0 {
			outcome.Verdict = function.Failure
		}
		return outcome, err
	}), nil
}
