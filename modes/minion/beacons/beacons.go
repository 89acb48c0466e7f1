// Package beacons watches a minion's machine and tells the master what it sees.
//
// Each beacon runs on its own goroutine, so a slow or faulty one delays no other.
// A change to the set of beacons takes effect at once, and leaves the unchanged
// ones running. An event that cannot be sent is logged and dropped, never repeated.
package beacons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"salt/modes/editable"
	"salt/state/bind"
	"salt/state/engine"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/source"
	"salt/state/value"
)

// sensor is one configured beacon. One that is an io.Closer is closed when it stops.
type sensor interface {
	// sense returns the events since it was last asked. An event's "tag" is added to the beacon's own.
	sense(ctx context.Context, b *beacon) ([]*value.Dict, error)
}

// maker reads a beacon's settings, and touches nothing.
type maker func(settings *value.Dict) (sensor, error)

func makers() map[string]maker {
	return map[string]maker{
		"diskusage": newDiskUsage, "inotify": newInotify, "load": bound[load], "log": newLog,
		"memusage": bound[memoryUsage], "ps": bound[processes], "service": newServices,
	}
}

// bound makes a sensor whose settings are its tagged fields.
func bound[S any, P interface {
	*S
	sensor
}](settings *value.Dict) (sensor, error) {
	s := P(new(S))
	return s, bind.Settings(s, settings)
}

// beacon is a sensor with the settings that every beacon takes.
type beacon struct {
	Module        string        `arg:"beacon_module"`
	Enabled       bool          `arg:"enabled" default:"true"`
	Interval      time.Duration `arg:"interval"`
	QuietInStates bool          `arg:"disable_during_state_run"`
	Once          bool          `arg:"run_once"`

	name   string
	host   *function.Host
	sensor sensor
}

var errUnavailable = errors.New("is not available")

// flatten turns Salt's list of one-key dicts into one dict.
func flatten(config value.Value) (*value.Dict, error) {
	settings := value.NewDict()
	for _, item := range value.Listify(config) {
		pairs, ok := item.(*value.Dict)
		if !ok {
			return nil, fmt.Errorf("its configuration must be a list of 'key: value' items, not %s", value.Repr(item))
		}
		settings.Update(pairs.Clone())
	}
	return settings, nil
}

func parse(host *function.Host, name string, config value.Value) (*beacon, error) {
	b := &beacon{name: name, host: host}
	settings, err := flatten(config)
	if err == nil {
		err = bind.Settings(b, settings)
	}
	if err != nil {
		return nil, err
	}
	b.Module = cmp.Or(b.Module, name)
	if b.Interval <= 0 {
		seconds, _ := value.Float(host.Opts.Get("loop_interval"))
		b.Interval = cmp.Or(time.Duration(max(seconds, 0)*float64(time.Second)), time.Second)
	}
	for _, key := range []string{"beacon_module", "enabled", "interval", "disable_during_state_run", "run_once"} {
		settings.Delete(key)
	}
	build, known := makers()[b.Module]
	if plugin := extension.Find(host, extension.Beacons, b.Module, known); plugin != nil {
		b.sensor = newPlugged(plugin, name, settings)
		return b, nil
	}
	if !known {
		names, _ := available(host) // Find has logged why some cannot be listed
		return nil, fmt.Errorf(`Beacon "%s" %w.%s`, b.Module, errUnavailable, source.Suggestion(b.Module, names))
	}
	b.sensor, err = build(settings)
	return b, err
}

// available lists the kinds of beacon: ours and the tree's.
func available(host *function.Host) ([]string, error) {
	names, err := extension.OwnNames(host, extension.Beacons)
	names = slices.AppendSeq(names, maps.Keys(makers()))
	slices.Sort(names)
	return slices.Compact(names), err
}

// Check returns what is wrong with a beacon's configuration, if anything.
func Check(host *function.Host, name string, config value.Value) error {
	_, err := parse(host, name, config)
	return err
}

// settling is how long after a state run its effects may still be on their way to a sensor.
const settling = 250 * time.Millisecond

// quiet reports that what the beacon sees now may be the work of a state run, which it is to ignore.
func (b *beacon) quiet(ctx context.Context) bool {
	return b.QuietInStates && engine.RanWithin(ctx, b.host, settling)
}

// Sender sends one beacon event to the master.
type Sender func(ctx context.Context, tag string, data *value.Dict) error

// sendPatience bounds the wait for a master that is away; what the beacon saw is stale by then.
const sendPatience = time.Minute

func (b *beacon) run(ctx context.Context, send Sender) {
	if closer, ok := b.sensor.(io.Closer); ok {
		defer closer.Close()
	}
	complaint := ""
	for {
		sensed, err := b.pass(ctx, send)
		// A fault that lasts is logged once.
		if text := fmt.Sprint(err); text != complaint && ctx.Err() == nil {
			if complaint = text; err != nil {
				b.host.Log.Error(fmt.Sprintf("the beacon '%s' failed: %v", b.name, err))
			}
		}
		if sensed && b.Once || function.Sleep(ctx, b.Interval) != nil {
			return
		}
	}
}

func (b *beacon) pass(ctx context.Context, send Sender) (sensed bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	// inotify ignores each change as it comes, so it must go on watching.
	if b.Module != "inotify" && b.quiet(ctx) {
		return false, nil
	}
	events, err := b.sensor.sense(ctx, b)
	for _, data := range events {
		tag := "salt/beacon/" + b.host.ID + "/" + b.name + "/" + data.Text("tag")
		data.Delete("tag")
		data.Set("id", b.host.ID)
		sending, stop := context.WithTimeout(ctx, sendPatience)
		err := send(sending, tag, data)
		if stop(); err != nil {
			return false, fmt.Errorf("its events were not sent: %w", err)
		}
	}
	return err == nil, err
}

// Set holds a minion's beacons.
type Set struct {
	host    *function.Host
	send    Sender
	entries *editable.Setting
	synced  chan struct{}
}

// New returns the host's beacons. With a nil Sender it only edits the saved ones, for a daemon that is not running.
func New(host *function.Host, send Sender) *Set {
	return &Set{host, send, editable.New(host, savedFile(), send == nil, nil), make(chan struct{}, 1)}
}

// Synced starts the tree's own beacons afresh, and those that could not run, since their code may have changed.
func (s *Set) Synced() {
	select {
	case s.synced <- struct{}{}:
	default:
	}
}

// SetPillar takes the "beacons" of a new pillar.
func (s *Set) SetPillar(pillar *value.Dict) { s.entries.SetPillar(pillar) }

// Run keeps each configured beacon running until ctx ends, and then waits for them.
func (s *Set) Run(ctx context.Context) {
	type started struct {
		config  value.Value
		stop    context.CancelFunc
		builtIn bool
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	running := map[string]started{}
	for ctx.Err() == nil {
		s.entries.Lock()
		wanted := s.entries.Merged()
		s.entries.Unlock()
		if on, _ := wanted.Delete("enabled"); on == false {
			wanted = nil
		}
		for name, r := range running {
			if config, kept := wanted.Lookup(name); !kept || !value.Equal(config, r.config) {
				r.stop()
				delete(running, name)
			}
		}
		for key, config := range wanted.All() {
			name := value.Str(key)
			if _, ok := running[name]; ok {
				continue
			}
			own, stop := context.WithCancel(ctx)
			running[name] = started{config: config, stop: stop}
			b, err := parse(s.host, name, config)
			if err != nil {
				s.host.Log.Error(fmt.Sprintf("the beacon '%s' will not run: %v", name, err))
				continue
			}
			_, isPlugin := b.sensor.(*plugged)
			running[name] = started{config, stop, !isPlugin}
			if b.Enabled {
				workers.Go(func() { b.run(own, s.send) })
			}
		}
		select {
		case <-ctx.Done():
		case <-s.entries.Changed:
		case <-s.synced:
			for name, r := range running {
				if !r.builtIn {
					r.stop()
					delete(running, name)
				}
			}
		}
	}
}
