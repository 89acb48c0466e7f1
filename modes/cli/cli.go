// Package cli is every command line: it picks the mode, reads its flags as Salt
// does, asks a daemon or runs the work, and prints. A failure or a missing answer
// never exits 0, and a success on sound input is silent on standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"salt/modes/daemon"
	"salt/modes/internal/overssh"
	"salt/modes/internal/pyclient"
	"salt/state/version"
)

// Exit statuses, as Salt has them.
const (
	statusFailure     = 1
	statusNoMatch     = 2
	statusUsage       = 64
	statusDenied      = 77
	statusUnavailable = 255
)

// exit is an error that chooses the exit status. Its message, if any, goes to standard error as it is.
type exit struct {
	status  int
	message string
}

func (e exit) Error() string { return e.message }

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// command is one mode's command line.
type command struct {
	arguments string
	flags     []cli.Flag
	run       func(ctx context.Context, args []string) error
}

// mode is something that the binary can be.
type mode struct {
	word    string // "salt WORD" chooses it, and so does the name "salt-WORD"
	summary string
	// daemon modes take no arguments, so with any the word is a minion's id.
	daemon  bool
	command func() command
}

func modes() []mode {
	return []mode{
		{"master", "run the master daemon", true, masterCommand},
		{"minion", "run the minion daemon", true, minionCommand},
		{"api", "serve the master's functions over HTTP", true, apiCommand},
		{"proxy", "run a minion for a device that cannot run one", true, proxyCommand},
		{"run", "run a runner on the master", false, runCommand},
		{"key", "list, accept, reject and delete minions' keys", false, keyCommand},
		{"call", "run a function on this machine", false, callCommand},
		{"cp", "copy files to minions", false, copyCommand},
		{"ssh", "run a function on hosts that have no minion", false, sshCommand},
		{"install", "make the tools' names, completion and man pages, and a daemon's unit and config", false, installCommand},
		{"demo", "show a master and its minions at work, in a scratch folder", false, demoCommand},
		{"check", "list the faults of a state tree, offline", false, checkCommand},
	}
}

// Main runs the mode that args name, and returns the exit status.
func Main(args []string) int {
	program := strings.TrimSuffix(filepath.Base(args[0]), ".exe")
	if os.Getenv(completeVariable) != "" {
		complete(program, args[1:])
		return 0
	}
	ctx, stop := daemon.Context()
	defer stop()
	if stage := os.Getenv(overssh.Stage); stage != "" {
		if err := sshStage(ctx, stage, args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return statusFailure
		}
		return 0
	}
	if os.Getenv(pyclient.Variable) != "" {
		_ = os.Unsetenv(pyclient.Variable) // a command that a job runs may be this binary
		if pyclient.Serve(ctx, os.Stdin, os.Stdout, os.Stderr) != nil {
			return statusFailure
		}
		return 0
	}
	name, m, args := choose(program, args[1:])
	c := onThisSystem(m)
	err := c.app(name, m).run(ctx, args)
	if chosen, ok := errors.AsType[exit](err); ok {
		if chosen.message != "" {
			fmt.Fprintln(os.Stderr, chosen.message)
		}
		return chosen.status
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "Usage: %s\n\n%s: error: %v\n", c.usage(name), name, err)
		return statusUsage
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		return statusFailure
	}
	return 0
}

func choose(program string, args []string) (name string, chosen mode, rest []string) {
	publish := mode{summary: "run a function on minions", command: publishCommand}
	all := modes()
	if i := slices.IndexFunc(all, func(m mode) bool { return program == "salt-"+m.word }); i >= 0 {
		return program, all[i], args
	}
	if topic, asked := helpTopic(args); asked {
		return choose(program, append(topic, "--help"))
	}
	i := slices.IndexFunc(all, func(m mode) bool { return len(args) > 0 && args[0] == m.word })
	// A minion could be called ssh before there was such a mode, and scripts that name it go on working.
	if i < 0 || all[i].daemon && namesFunction(all[i], publish, args[1:]) || args[0] == "ssh" && isAcceptedMinion("ssh", args[1:]) {
		return "salt", publish, args
	}
	return "salt-" + all[i].word, all[i], args[1:]
}

// helpTopic reads "salt help" and "salt help MODE", unless a minion is called help.
func helpTopic(args []string) (topic []string, asked bool) {
	if len(args) == 0 || args[0] != "help" {
		return nil, false
	}
	_, words, _ := sortArguments(publishCommand().allFlags(), args[1:])
	isMode := len(words) == 1 && slices.ContainsFunc(modes(), func(m mode) bool { return m.word == words[0] })
	return words, (len(args) == 1 || isMode) && !isAcceptedMinion("help", args[1:])
}

// namesFunction reports whether what follows a daemon's word is a function for a minion of that name.
func namesFunction(daemon, publish mode, args []string) bool {
	_, words, err := sortArguments(daemon.command().allFlags(), args)
	if err != nil {
		_, words, _ = sortArguments(publish.command().allFlags(), args)
	}
	return len(words) > 0
}

func (c command) usage(name string) string {
	return strings.TrimSpace(name + " [options] " + c.arguments)
}

func (c command) allFlags() []cli.Flag {
	return append(slices.Clone(c.flags),
		&cli.BoolFlag{Name: "version", Usage: "print the version of Salt that this follows, then its own", DisableDefaultText: true},
		&cli.BoolFlag{Name: "versions-report", Aliases: []string{"V"}, Usage: "print the versions of what it is built from", DisableDefaultText: true},
		&cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "print this help", DisableDefaultText: true},
	)
}

type app struct{ cli.App }

func (c command) app(name string, m mode) *app {
	a := &app{cli.App{
		Name: name, Flags: c.allFlags(), HideHelp: true, HideVersion: true,
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError:   func(_ *cli.Context, err error, _ bool) error { return usageError{err} },
	}}
	a.Action = func(parsed *cli.Context) error {
		switch {
		case parsed.Bool("version"):
			fmt.Printf("%s %s (Go implementation %s)\n", name, version.Salt, version.Own)
		case parsed.Bool("versions-report"):
			fmt.Println(strings.TrimRight(version.Report(), "\n"))
		default:
			return c.run(parsed.Context, parsed.Args().Slice())
		}
		return nil
	}
	a.Description = c.help(name, m)
	return a
}

func (a *app) run(ctx context.Context, args []string) error {
	flags, words, err := gather(a.Name, a.Flags, args)
	if err != nil {
		return usageError{err}
	}
	if slices.Contains(flags, "--help") {
		fmt.Print(a.Description + flagHelp(a.Flags))
		return nil
	}
	// The library's work grows with the square of the number of flags that it knows, so it is told only of those given.
	a.Flags = slices.DeleteFunc(a.Flags, func(flag cli.Flag) bool {
		_, given := lastValue(flags, flag.Names()[0])
		return !given
	})
	return a.RunContext(ctx, slices.Concat([]string{a.Name}, flags, []string{"--"}, words))
}

func (c command) help(name string, m mode) string {
	text := fmt.Sprintf("Usage: %s\n\n%s%s.\n", c.usage(name), strings.ToUpper(m.summary[:1]), m.summary[1:])
	if m.word != "" {
		return text
	}
	text += "\nOther modes, as \"salt MODE\" or through a symlink named salt-MODE:\n"
	for _, other := range modes() {
		text += fmt.Sprintf("  %-12s%s\n", other.word, other.summary)
	}
	return text
}
