package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"salt/modes/check"
	"salt/modes/output"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

func checkCommand() command {
	var request check.Request
	var asJSON, quiet bool
	flags := []cli.Flag{
		text(&request.ConfigDir, "config-dir c", "also check the config in `DIR`, take its roots, and count all that is unsupported as a fault"),
		text(&request.PillarRoot, "pillar-root", "compile the pillar from `DIR`"),
		text(&request.ID, "id", "stand for the minion `ID`"),
		parsed("grains", "lay the grains of a YAML `FILE`, or of a {dict}, over this machine's", func(text string) (err error) {
			request.Grains, err = readGrains(text)
			return err
		}),
		toggle(&quiet, "quiet q", "print faults only, without notes"),
		parsed("out output", "print as `FORM`: txt or json", func(form string) error {
			if asJSON = form == "json"; !asJSON && form != "txt" {
				return errors.New("give txt or json")
			}
			return nil
		}),
	}
	return command{arguments: "[TREE]", flags: flags, run: func(ctx context.Context, args []string) error {
		if len(args) > 1 {
			return usagef("name one tree; to check several roots together, give their config with -c")
		} else if len(args) == 1 {
			request.Tree = args[0]
		}
		report, err := check.Run(ctx, request)
		if err != nil {
			return err
		}
		if quiet {
			report.Notes = nil
		}
		form, data := "raw", value.Value(report.String())
		if asJSON {
			form, data = "json", value.From(report)
		}
		text, err := output.Format(form, data, output.Options{Terminal: isTerminal(os.Stdout)})
		if fmt.Print(text); err == nil && len(report.Faults) > 0 {
			return exit{status: statusFailure}
		}
		return err
	}}
}

func readGrains(argument string) (*value.Dict, error) {
	if grains, inline := yaml.Argument(argument).(*value.Dict); inline {
		return grains, nil
	}
	text, err := os.ReadFile(argument)
	if err != nil {
		return nil, err
	}
	parsed, err := yaml.Load(source.Decode(text))
	grains, isDict := parsed.(*value.Dict)
	if err == nil && !isDict {
		err = errors.New("the file must hold 'name: value' lines")
	}
	return grains, err
}
