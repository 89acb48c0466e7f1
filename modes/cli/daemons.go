package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"salt/modes/api"
	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/master"
	"salt/modes/minion"
	"salt/modes/minion/proxy"
	"salt/transport/wire"
)

// service is a daemon that has claimed its folders and ports.
type service interface {
	Run(context.Context) error
}

// claimer takes a daemon's resources, once the process is the config's user.
type claimer func(context.Context) (service, error)

// launcher starts any of the daemons.
type launcher struct {
	*configFlags
	detach  bool
	pidFile string
}

func newLauncher() *launcher { return &launcher{configFlags: newConfigFlags()} }

// command makes a daemon's command line. load reads its config.
func (l *launcher) command(load func() (*config.Common, claimer, error), extra ...cli.Flag) command {
	flags := append(l.flags(),
		toggle(&l.detach, "daemon d", "run in the background"),
		text(&l.pidFile, "pid-file", "write the process id to `FILE`"),
		l.setting("user u", "user", "run as `USER`"),
	)
	return command{flags: append(flags, extra...), run: func(ctx context.Context, args []string) (err error) {
		if len(args) > 0 {
			return usagef("a daemon takes no arguments, but got '%s'", args[0])
		}
		started := func(error) {}
		if l.detach {
			var parent bool
			if parent, started, err = daemon.Detach(); parent {
				return err
			}
		}
		s, pidFile, err := l.start(ctx, load)
		if err != nil {
			started(err)
			return err
		}
		defer pidFile.Fill()()
		started(nil)
		return s.Run(ctx)
	}}
}

func (l *launcher) start(ctx context.Context, load func() (*config.Common, claimer, error)) (service, daemon.PIDFile, error) {
	settings, claim, err := load()
	if err != nil {
		return nil, daemon.PIDFile{}, err
	}
	path := settings.PIDFile
	if l.pidFile != "" {
		path, _ = filepath.Abs(l.pidFile)
	}
	// Nobody asked for the default pid file, so a user who may not write it does without.
	pidFile, err := daemon.OpenPIDFile(path)
	if err != nil && l.pidFile != "" {
		return nil, pidFile, err
	}
	if err := daemon.Become(settings); err != nil {
		return nil, pidFile, err
	}
	s, err := claim(ctx)
	return s, pidFile, err
}

func masterCommand() command {
	l := newLauncher()
	var importing bool
	var backup string
	c := l.command(func() (*config.Common, claimer, error) {
		settings, err := l.Master()
		return &settings.Common, func(ctx context.Context) (service, error) {
			daemon.CollectClosely()
			return master.New(ctx, settings, master.Options{Console: os.Stderr, Idler: daemon.NewIdler()})
		}, err
	}, toggle(&importing, "import-store", "copy the embedded store into the database of cluster_postgres, and exit"),
		text(&backup, "restore", "lay the master out from `FILE`, which backup.create made, and exit"))
	serve := c.run
	c.run = func(ctx context.Context, args []string) error {
		if backup != "" {
			return master.Restore(backup, l.Source, os.Stdout)
		}
		if !importing {
			return serve(ctx, args)
		}
		settings, err := l.Master()
		if err != nil {
			return err
		}
		return master.ImportStore(ctx, settings, os.Stdout)
	}
	return c
}

func apiCommand() command {
	l := newLauncher()
	return l.command(func() (*config.Common, claimer, error) {
		settings, err := l.API()
		return &settings.Common, func(context.Context) (service, error) { return api.New(settings, os.Stderr) }, err
	})
}

func proxyCommand() command {
	l := newLauncher()
	var id string
	return l.command(func() (*config.Common, claimer, error) {
		if id == "" {
			return nil, nil, usagef("name the proxy minion with --proxyid")
		}
		process := proxy.Process{Source: l.Source, ID: wire.MinionID(id), Console: os.Stderr, Idler: daemon.NewIdler()}
		settings, err := l.Proxy(process.ID)
		if err != nil {
			return nil, nil, err
		}
		// The folders of every proxy in this process lie in these.
		shared := settings.Common
		shared.PKIDir, shared.CacheDir, shared.SockDir = filepath.Dir(shared.PKIDir), filepath.Dir(shared.CacheDir), filepath.Dir(shared.SockDir)
		return &shared, func(context.Context) (service, error) { return process, nil }, nil
	}, text(&id, "proxyid", "be the proxy minion `ID`"))
}

func minionCommand() command {
	l := newLauncher()
	var checking bool
	c := l.command(func() (*config.Common, claimer, error) {
		settings, err := l.Minion()
		if err != nil {
			return nil, nil, err
		}
		return &settings.Common, func(context.Context) (service, error) {
			// The path is taken now: once an upgrade has replaced the file, the system no longer knows it.
			program, err := daemon.Program()
			if err != nil {
				return nil, err
			}
			d, err := minion.NewDaemon(settings, minion.Options{
				Console: os.Stderr, Idler: daemon.NewIdler(), Trial: trial{program, l.Source, settings.Warnings}.run,
			})
			if err == nil {
				daemon.OnRestartSignal(d.Restart)
			}
			return restartable{d, program, l.detach}, err
		}, nil
	}, toggle(&checking, checkConfigFlag, "say whether the minion could start with its config, and exit"))
	serve := c.run
	c.run = func(ctx context.Context, args []string) error {
		if checking {
			return checkMinionConfig(l)
		}
		return serve(ctx, args)
	}
	return c
}

func checkMinionConfig(l *launcher) error {
	settings, err := l.Minion()
	if err != nil {
		return err
	}
	for _, warning := range settings.Warnings {
		fmt.Fprintln(os.Stderr, warning)
	}
	if err := daemon.Become(&settings.Common); err != nil {
		return err
	}
	if err := minion.Check(settings); err != nil {
		return err
	}
	fmt.Println("The minion can start with this config.")
	return nil
}

type restartable struct {
	*minion.Daemon
	program  string
	detached bool
}

func (r restartable) Run(ctx context.Context) error {
	err := r.Daemon.Run(ctx)
	if errors.Is(err, minion.ErrRestart) && ctx.Err() == nil {
		return daemon.Reexec(r.program, r.detached)
	}
	return err
}
