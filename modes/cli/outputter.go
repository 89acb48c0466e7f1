package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"salt/modes/output"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/grains"
	"salt/state/modules"
	"salt/state/proc"
	"salt/state/source"
	"salt/state/value"
)

// pluggedOutputter is a tree's own outputter, or Python Salt's.
type pluggedOutputter struct {
	plugin *extension.Plugin
	env    *function.Env
}

// findOutputter settles on a plugin, or falls back from an outputter that does not exist, as Salt does.
func (p *printer) findOutputter(opts *value.Dict) {
	if p.outputter == "" || slices.Contains(output.Names(), p.outputter) {
		return
	}
	registry := function.NewRegistry(modules.All()...)
	host := &function.Host{
		ID: opts.Text("id"), CacheDir: opts.Text("cachedir"), ConfDir: opts.Text("config_dir"), Opts: opts,
		Functions: func() *function.Registry { return registry }, GrainSource: grains.New(opts, opts.Text("config_dir")),
		Environ: &proc.Environ{}, Log: slog.New(slog.DiscardHandler),
	}
	plugin := extension.Find(host, extension.Outputters, p.outputter, false)
	if plugin == nil {
		p.fallBack()
		return
	}
	p.plugged = &pluggedOutputter{plugin, host.NewEnv(function.Job{}).WithPillar(value.NewDict())}
}

func (p *printer) fallBack() {
	fmt.Fprintf(os.Stderr, "[WARNING ] There is no outputter '%s', so 'nested' is used.%s\n",
		p.outputter, source.Suggestion(p.outputter, output.Names()))
	p.outputter, p.plugged = "nested", nil
}

// showPlugged reports whether a plugin printed the data. If it failed, the data is still to be shown.
func (p *printer) showPlugged(data value.Value) (shown bool, err error) {
	if p.plugged == nil {
		return false, nil
	}
	// Its process ends with ours, when its input closes.
	text, err := p.plugged.plugin.Call(context.Background(), p.plugged.env, "output", []value.Value{data}, nil)
	if errors.Is(err, extension.ErrNoModule) {
		p.fallBack()
		return false, nil
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "[WARNING ] The outputter '%s' failed, so 'nested' is used: %v\n", p.outputter, err)
		p.outputter, p.plugged = "nested", nil
		return false, nil
	}
	if value.Truthy(text) {
		_, err = p.out.WriteString(p.options.Finish(value.Str(text)))
	}
	return true, err
}
