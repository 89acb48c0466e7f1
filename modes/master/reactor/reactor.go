// Package reactor answers events with jobs, runners and wheel functions.
//
// Each reaction file has its own queue and takes its events in order, so one that
// is slow or broken holds up no other. An event that finds a queue full is counted
// and logged. Event data reaches a template only as the variables tag and data.
package reactor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"salt/modes/invoke"
	"salt/modes/master/dispatch"
	"salt/modes/master/events"
	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/regex"
	"salt/state/render"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/wire"
)

// maxRunners is how many runners and wheel functions that reactions started may run at once.
const maxRunners = 1000

// starter is how reactions start work.
type starter interface {
	PublishFor(ctx context.Context, user string, p wire.Publication) error
	RunFor(ctx context.Context, user string, call wire.MasterCall) (wire.JID, invoke.Outcome)
	Go(work func())
}

// Reactor is a master's reactions.
type Reactor struct {
	// Deprecated: the first release exported this. Reactions start work through master alone.
	*dispatch.Dispatcher

	master starter
	host   *function.Host
	bus    *events.Bus
	user   string

	configured []value.Value
	rules      []rule
	runners    chan struct{}
}

// rule is one reaction file for one glob of tags.
type rule struct {
	glob, file string
	queue      chan wire.Event
}

// New reads the config's reactor: a list of globs with their files, or the path of a file that holds that list.
func New(d *dispatch.Dispatcher) (*Reactor, error) {
	var settings struct {
		Reactor value.Value `arg:"reactor"`
		Queue   int         `arg:"reactor_worker_hwm"`
	}
	err := bind.Settings(&settings, d.Config.Opts)
	if path, ok := settings.Reactor.(string); ok && err == nil {
		var text []byte
		if text, err = os.ReadFile(path); err == nil {
			settings.Reactor, err = yaml.Load(source.Decode(text))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("in the config's reactor: %w", err)
	}
	r := &Reactor{
		Dispatcher: d, master: d, host: d.Host, bus: d.Bus, user: d.Config.User,
		configured: value.Listify(settings.Reactor), runners: make(chan struct{}, maxRunners),
	}
	for _, item := range r.configured {
		entry, ok := item.(*value.Dict)
		if !ok {
			return nil, fmt.Errorf("in the config's reactor: %s must be a tag followed by a colon and its files", value.Repr(item))
		}
		for glob, names := range entry.All() {
			for _, file := range value.Texts(value.Listify(names)) {
				r.rules = append(r.rules, rule{value.Str(glob), file, make(chan wire.Event, min(max(settings.Queue, 1), 1<<20))})
			}
		}
	}
	return r, nil
}

type listArgs struct {
	Saltenv string `arg:"saltenv" doc:"Not needed: the config names each file's saltenv."`
	Test    bool   `arg:"test" doc:"Not needed: listing changes nothing."`
}

// Runners returns the reactor's runners.
func (r *Reactor) Runners() function.Module {
	return function.Module{Name: "reactor", Functions: []function.Function{
		function.Query("list", "List the tags that the reactor answers, with their files.",
			func(context.Context, *function.Env, listArgs) (value.Value, error) {
				return value.Clone(value.NewList(r.configured...)), nil
			}),
	}}
}

// Start begins to listen, and returns the work of reacting.
func (r *Reactor) Start() func(context.Context) {
	var globs []string
	for _, rule := range r.rules {
		globs = append(globs, rule.glob)
	}
	listener := r.bus.Listen(events.Local, globs...)
	return func(ctx context.Context) {
		var workers sync.WaitGroup
		defer workers.Wait()
		for _, rule := range r.rules {
			workers.Go(func() { r.work(ctx, rule) })
		}
		lost := 0
		listener.Serve(ctx, "the reactor", func(event wire.Event) {
			for _, rule := range r.rules {
				if !regex.Glob(rule.glob, event.Tag) {
					continue
				}
				select {
				case rule.queue <- event:
				default:
					// Logging at each power of two keeps a flood from flooding the log too.
					if r.bus.Dropped.Add(1); lost&(lost+1) == 0 {
						r.host.Log.Error("the reactor's queue is full, and events are being dropped; see reactor_worker_hwm",
							"file", rule.file, "tag", event.Tag, "dropped", lost+1)
					}
					lost++
				}
			}
		})
	}
}

func (r *Reactor) work(ctx context.Context, rule rule) {
	for {
		select {
		case event := <-rule.queue:
			if err := r.react(ctx, rule.file, event); err != nil && ctx.Err() == nil {
				r.host.Log.Error("a reaction failed: "+err.Error(), "file", rule.file, "tag", event.Tag)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *Reactor) react(ctx context.Context, file string, event wire.Event) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	env := r.host.NewEnv(function.Job{Function: "reactor", User: r.user})
	env.Begin(ctx)
	defer env.Memo.Release()
	requests, err := read(ctx, env, file)
	for _, request := range requests {
		request.Context = value.NewDict("tag", event.Tag, "data", event.Data.Dict())
		document, renderErr := render.Data(ctx, env, request)
		if renderErr == nil {
			renderErr = r.carryOut(ctx, document.Value, minionOf(event))
		}
		err = errors.Join(err, renderErr)
	}
	return err
}

// minionOf returns the minion that an event is from or about; "" if its id, if any, could be anything's.
func minionOf(event wire.Event) wire.MinionID {
	data := event.Data.Dict()
	aboutMinions := []string{"salt/auth", "salt/key", "salt/job/*", "salt/batch/*", "salt/minion/*", "salt/beacon/*"}
	if data.Text("cmd") != "_minion_event" && !events.MatchesAny(aboutMinions, event.Tag) {
		return ""
	}
	return wire.MinionID(data.Text("id"))
}

// read returns the files that a salt:// URL or a local glob names.
func read(ctx context.Context, env *function.Env, file string) ([]render.Request, error) {
	if path, saltenv, ok := files.SplitURL(file, "base"); ok {
		text, err := env.Files.Read(ctx, saltenv, path)
		if err != nil {
			return nil, err
		}
		return []render.Request{{Name: file, Path: path, Text: text, Saltenv: saltenv}}, nil
	}
	paths, _ := filepath.Glob(file)
	if len(paths) == 0 {
		return nil, errors.New("there is no such file")
	}
	var requests []render.Request
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return requests, err
		}
		requests = append(requests, render.Request{Name: path, Text: text, Saltenv: "base"})
	}
	return requests, nil
}
