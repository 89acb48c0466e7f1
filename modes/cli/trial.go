package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"salt/modes/config"
	"salt/state/proc"
)

const checkConfigFlag = "check-config"

// trial tries what a minion's restart would run: the binary as it is now, with the config as it is now.
type trial struct {
	program string
	source  config.Source
	// warnings are those of the config that is in use. They show that the minion runs in spite of them.
	warnings []string
}

func (t trial) run(ctx context.Context) error {
	settings, err := t.source.Minion()
	if err != nil {
		return err
	}
	// A broken include is passed over, and may be the one that names the master.
	for _, warning := range settings.Warnings {
		if !slices.Contains(t.warnings, warning) {
			return errors.New(warning)
		}
	}
	result, err := t.ask(ctx, "--"+checkConfigFlag)
	if err == nil && result.Exit == statusUsage { // an earlier release, which can only show that it runs
		result, err = t.ask(ctx, "--version")
	}
	switch {
	case err != nil:
		return err
	case result.Exit != 0 || result.Stdout == "": // an empty file runs as a script that succeeds
		complaint, _, _ := strings.Cut(strings.TrimSpace(result.Stderr), "\n")
		return fmt.Errorf("%s does not start (exit status %d) %s", t.program, result.Exit, complaint)
	}
	return nil
}

func (t trial) ask(ctx context.Context, flag string) (proc.Result, error) {
	command := proc.Command{Argv: slices.Concat([]string{t.program}, os.Args[1:], []string{flag}), Timeout: time.Minute}
	return proc.Context{Environ: &proc.Environ{}}.Run(ctx, command)
}
