package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"salt/modes/invoke"
	"salt/modes/output"
	"salt/state/value"
	"salt/transport/wire"
)

// printer shows results as the output flags and the config say.
type printer struct {
	outputter           string
	indent              *int
	path                string
	appendToFile        bool
	noColor, forceColor bool
	stateOutput         string
	stateVerbose        *bool
	changedOnly         bool

	options output.Options
	out     *os.File
	plugged *pluggedOutputter // nil unless the outputter is not built in
}

func (p *printer) flags() []cli.Flag {
	return []cli.Flag{
		parsed("out output", "print with the outputter `NAME`: "+strings.Join(output.Names(), ", "), func(name string) error {
			p.choose(name)
			return nil
		}),
		parsed("out-indent output-indent", "indent by `N` spaces; negative for none", func(text string) error {
			n, err := strconv.Atoi(text)
			if p.indent = &n; err != nil || n > 100 {
				return errors.New("give a whole number up to 100")
			}
			return nil
		}),
		text(&p.path, "out-file output-file", "write the output to `FILE`"),
		toggle(&p.appendToFile, "out-file-append output-file-append", "add to that file instead of replacing it"),
		toggle(&p.noColor, "no-color no-colour", "never print in colour"),
		toggle(&p.forceColor, "force-color force-colour", "print in colour even without a terminal"),
		parsed("state-output state_output", "show states in `MODE`: full, terse, mixed, changes or filter, each also with _id", func(mode string) error {
			p.stateOutput = mode
			if !slices.Contains([]string{"full", "terse", "mixed", "changes", "filter"}, strings.TrimSuffix(strings.ToLower(mode), "_id")) {
				return errors.New("give full, terse, mixed, changes or filter")
			}
			return nil
		}),
		toggle(&p.changedOnly, "output-diff", "leave out the states that changed nothing"),
		parsed("state-verbose state_verbose", "whether to show states that changed nothing: `True` or False", func(text string) error {
			verbose, err := strconv.ParseBool(text)
			if p.stateVerbose = &verbose; err != nil {
				return errors.New("give True or False")
			}
			return nil
		}),
	}
}

func (p *printer) choose(name string) {
	if p.outputter = name; name == "text" {
		p.outputter = "txt"
	}
}

// open settles the options against the config, before any work is done whose output could then be lost.
func (p *printer) open(opts *value.Dict) (err error) {
	if name := opts.Text("output"); p.outputter == "" && name != "" {
		p.choose(name)
	}
	p.findOutputter(opts)
	if p.out = os.Stdout; p.path != "" {
		how := os.O_TRUNC
		if p.appendToFile {
			how = os.O_APPEND
		}
		if p.out, err = os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|how, 0o666); err != nil {
			return fmt.Errorf("--out-file: %w", err)
		}
	}
	p.options.Settings = opts
	if indent, ok := opts.Get("output_indent").(int); ok && p.indent == nil {
		p.indent = &indent
	}
	p.options = output.Options{
		Color:    p.colorOn(p.out),
		Terminal: isTerminal(p.out), Indent: p.indent, Settings: opts,
		StateOutput:  cmp.Or(p.stateOutput, opts.Text("state_output")),
		StateVerbose: !p.changedOnly && *cmp.Or(p.stateVerbose, new(value.Truthy(opts.Get("state_verbose")))),
	}
	return nil
}

func (p *printer) colorOn(file *os.File) bool {
	return p.forceColor || isTerminal(file) && !p.noColor && os.Getenv("NO_COLOR") == "" && value.Truthy(p.options.Settings.Get("color"))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// describe tells the outputters of the call whose returns they will print.
func (p *printer) describe(call wire.Call) {
	_, p.options.Keywords = invoke.Arguments(call, func(string) bool { return true })
}

// show prints data with the user's outputter, or else the one that it came with.
func (p *printer) show(data value.Value, suggested string) error {
	if shown, err := p.showPlugged(data); shown {
		return err
	}
	if !slices.Contains(output.Names(), suggested) {
		suggested = "nested"
	}
	text, err := output.Format(cmp.Or(p.outputter, suggested), data, p.options)
	if err == nil {
		_, err = p.out.WriteString(text)
	}
	return err
}
