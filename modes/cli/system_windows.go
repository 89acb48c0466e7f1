package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"salt/modes/daemon"
	"salt/modes/install"
)

// onThisSystem fits a mode's command line to the operating system.
func onThisSystem(m mode) command {
	c := m.command()
	switch m.word {
	case "call", "check":
	case "minion":
		return asService(c)
	case "install":
		return installServiceCommand()
	default:
		c.run = func(context.Context, []string) error {
			return errors.New("the master and its tools run on Unix alone; on Windows use salt minion, call, check or install")
		}
	}
	return c
}

func asService(c command) command {
	var managed bool
	run := c.run
	c.flags = append(c.flags, toggle(&managed, "service", "answer to the service manager, which alone may give this"))
	c.run = func(ctx context.Context, args []string) error {
		if !managed || slices.Contains(os.Args, "--"+checkConfigFlag) {
			return run(ctx, args)
		}
		return daemon.Serve(ctx, func(ctx context.Context) error { return run(ctx, args) })
	}
	return c
}

func installServiceCommand() command {
	var s install.Service
	return command{
		arguments: "minion",
		flags: []cli.Flag{
			text(&s.Master, "master", "connect to `HOST`"),
			text(&s.ID, "id", "be the minion `ID` (default: the machine's name)"),
			text(&s.MasterFinger, "master-finger", "refuse a master whose key lacks this `FINGERPRINT`"),
			toggle(&s.Stopped, "no-start", "leave the service to start at the next boot"),
		},
		run: func(_ context.Context, args []string) error {
			if !slices.Equal(args, []string{"minion"}) {
				return usagef("only a minion can be installed on Windows: salt install minion --master HOST")
			}
			return s.Install(os.Stdout)
		},
	}
}
