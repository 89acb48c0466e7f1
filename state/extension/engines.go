package extension

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"salt/state/function"
	"salt/state/value"
)

// EngineHome is what a master gives its engines, beyond its Host. A minion has neither.
type EngineHome struct {
	Runners func() *function.Registry
	// Listen hands each event to take until ctx ends.
	Listen func(ctx context.Context, take func(tag string, data value.Value))
}

// RunEngines keeps the config's engines running until ctx ends, and then waits for their processes.
// One that fails is started again, after a pause that grows to a minute.
func RunEngines(ctx context.Context, host *function.Host, home EngineHome) {
	var engines sync.WaitGroup
	defer engines.Wait()
	for _, entry := range value.Listify(host.Opts.Get("engines")) {
		named, ok := entry.(*value.Dict)
		if !ok {
			named = value.NewDict(value.Str(entry), nil)
		}
		for name := range named.All() {
			engines.Go(func() { home.keep(ctx, host, value.Str(name), named.Dict(name).Clone()) })
		}
	}
}

func (h EngineHome) keep(ctx context.Context, host *function.Host, name string, settings *value.Dict) {
	module := cmp.Or(settings.Text("engine_module"), name)
	settings.Delete("engine_module")
	complaint := ""
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		began := time.Now()
		err := h.start(ctx, host, module, settings)
		if err == nil || ctx.Err() != nil {
			return
		}
		if err.Error() != complaint {
			complaint = err.Error()
			host.Log.Error(fmt.Sprintf("the engine '%s' failed, and will be started again: %v", name, err))
		}
		if time.Since(began) > time.Minute {
			pause = time.Second
		}
		if function.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (h EngineHome) start(ctx context.Context, host *function.Host, module string, settings *value.Dict) error {
	plugin := Find(host, Engines, module, false)
	if plugin == nil {
		return errors.New("there is no such engine; " + BorrowHint)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if h.Listen != nil {
		plugin.set = &set{runners: h.Runners}
		ctx = context.WithValue(ctx, feedKey{}, sync.OnceValue(func() <-chan *value.Dict { return h.feed(ctx) }))
	}
	env := host.NewEnv(function.Job{Function: "engines." + module})
	defer env.Memo.Release()
	if plugin.file.borrowed {
		noteBorrowed(host, Engines, module+".start") // the call itself may never return
	}
	_, err := plugin.Call(ctx, env, "start", nil, settings)
	return err
}

type feedKey struct{}

func (h EngineHome) feed(ctx context.Context) <-chan *value.Dict {
	events := make(chan *value.Dict)
	go h.Listen(ctx, func(tag string, data value.Value) {
		select {
		case events <- value.NewDict("tag", tag, "data", data):
		case <-ctx.Done():
		}
	})
	return events
}

// nextEvent returns an engine's next event, or None after the question's wait.
func nextEvent(ctx context.Context, question *value.Dict) (value.Value, error) {
	feed, ok := ctx.Value(feedKey{}).(func() <-chan *value.Dict)
	if !ok {
		return nil, errors.New("only a master's engines can listen to events")
	}
	seconds, _ := value.Float(question.Get("wait"))
	select {
	case event := <-feed():
		return event, nil
	case <-time.After(max(time.Duration(seconds*float64(time.Second)), time.Millisecond)):
		return nil, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
