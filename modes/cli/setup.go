package cli

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"salt/modes/demo"
	"salt/modes/install"
	"salt/modes/internal/convert"
	"salt/modes/internal/pyclient"
)

func demoCommand() command {
	var keep bool
	return command{
		flags: []cli.Flag{toggle(&keep, "keep", "leave the fleet up until Ctrl-C, for your own commands")},
		run:   withoutArguments(func(ctx context.Context) error { return demo.Run(ctx, os.Stdout, keep) }),
	}
}

func installCommand() command {
	o := install.Options{ConfigDir: "/etc/salt", UnitDir: "/etc/systemd/system"}
	var master, minion, api bool
	var pythonClient, convertTo string
	var convertNow bool
	convertSeconds := "120"
	return command{
		flags: []cli.Flag{
			toggle(&master, "master", "also write the master's systemd unit and a starting config"),
			toggle(&minion, "minion", "also write the minion's"),
			toggle(&api, "api", "also write salt-api's unit"),
			text(&o.ConfigDir, "config-dir c", "keep the config in `DIR`"),
			text(&o.UnitDir, "unit-dir", "write units in `DIR`"),
			text(&o.Program, "program", "install for the binary at `PATH` (default: this one)"),
			text(&o.Root, "root", "write everything under `DIR`, to build a package from"),
			text(&pythonClient, "python-client", "only write, into `DIR`, the Python package for scripts that import salt.client"),
			text(&convertTo, "convert", "for manage.convert: only prepare a change of the minion to `KIND`, go or python"),
			toggle(&convertNow, "convert-now", "for manage.convert: make the change that was prepared"),
			text(&convertSeconds, "convert-timeout", "for manage.convert: go back unless the master confirms within `SECONDS`"),
		},
		run: withoutArguments(func(ctx context.Context) (err error) {
			if o.Program == "" {
				o.Program, err = os.Executable()
			}
			for _, path := range []*string{&o.Program, &o.ConfigDir} {
				if err == nil {
					*path, err = filepath.Abs(*path)
				}
			}
			if err != nil {
				return err
			}
			if convertTo != "" {
				return changeMinion(ctx, convert.Change{To: convert.Minion(convertTo), ConfigDir: o.ConfigDir}, convertSeconds, convertNow)
			}
			if pythonClient != "" && (master || minion || api) {
				return usagef("--python-client installs nothing else; run salt install again for a daemon")
			}
			if pythonClient != "" {
				return pyclient.Write(filepath.Join(o.Root, pythonClient), o.Program, os.Stdout)
			}
			o.Tools, o.Manuals = install.Tools(), manuals()
			for i, chosen := range []bool{master, minion, api} {
				if chosen {
					o.Daemons = append(o.Daemons, []string{"master", "minion", "api"}[i])
				}
			}
			return install.Run(o, os.Stdout)
		}),
	}
}

func changeMinion(ctx context.Context, change convert.Change, seconds string, now bool) (err error) {
	if change.Patience, err = time.ParseDuration(seconds + "s"); err != nil {
		return usagef("--convert-timeout takes seconds, not '%s'", seconds)
	}
	if !now {
		return change.Prepare(ctx)
	}
	change.Manuals = manuals()
	return change.Make(ctx)
}

func withoutArguments(run func(context.Context) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			return usagef("it takes no arguments, but got '%s'; to reach a minion of this name, use -L", args[0])
		}
		return run(ctx)
	}
}
