package cli

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/urfave/cli/v2"

	"salt/modes/config"
	"salt/modes/logging"
	"salt/state/account"
	"salt/state/value"
)

// configFlags choose the config, and override its settings.
type configFlags struct{ config.Source }

func newConfigFlags() *configFlags { return &configFlags{config.Source{Overrides: value.NewDict()}} }

func (c *configFlags) flags() []cli.Flag { return c.flagsWith("log-level l") }

func (c *configFlags) flagsWith(levelNames string) []cli.Flag {
	level := func(names, key, usage string) cli.Flag {
		return parsed(names, usage, func(name string) error {
			c.Overrides.Set(key, name)
			_, err := logging.ParseLevel(name)
			return err
		})
	}
	return []cli.Flag{
		text(&c.Dir, "config-dir c", "read the config from `DIR` (default: $SALT_CONFIG_DIR or /etc/salt)"),
		level(levelNames, "log_level", "log `LEVEL` for the console: debug, info, warning, error, critical or quiet"),
		c.setting("log-file", "log_file", "log to `PATH`"),
		level("log-file-level", "log_level_logfile", "log `LEVEL` for the log file"),
	}
}

// setting declares a flag that overrides one key.
func (c *configFlags) setting(names, key, usage string) cli.Flag {
	return parsed(names, usage, func(text string) error {
		c.Overrides.Set(key, text)
		return nil
	})
}

// folders declares a flag that adds a folder to a list, or with a saltenv to that saltenv's roots.
func (c *configFlags) folders(names, key, saltenv, usage string) cli.Flag {
	all := value.NewList()
	return parsed(names, usage, func(dir string) error {
		absolute, err := filepath.Abs(dir)
		all.Append(absolute)
		if c.Overrides.Set(key, all); saltenv != "" {
			c.Overrides.Set(key, value.NewDict(saltenv, all))
		}
		return err
	})
}

// operator is the name under which this user's jobs are recorded.
func operator() string {
	if sudoer := os.Getenv("SUDO_USER"); sudoer != "" {
		return "sudo_" + sudoer
	}
	if runtime.GOOS == "windows" {
		return os.Getenv("USERNAME")
	}
	return account.UserName(os.Geteuid())
}
