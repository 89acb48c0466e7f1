package beacons

import (
	"context"
	"errors"
	"fmt"
	"time"

	"salt/state/extension"
	"salt/state/function"
	"salt/state/value"
)

// plugged is a tree's own beacon, or Python Salt's. Its process, and so its __context__, lasts while it runs.
type plugged struct {
	plugin  *extension.Plugin
	config  *value.List
	retryAt time.Time
	fault   error
	env     *function.Env // nil until it has been validated
}

func newPlugged(plugin *extension.Plugin, name string, settings *value.Dict) *plugged {
	config := value.NewList()
	for key, item := range settings.All() {
		config.Append(value.NewDict(key, item))
	}
	config.Append(value.NewDict("_beacon_name", name))
	return &plugged{plugin: plugin, config: config}
}

func (p *plugged) validate(ctx context.Context, env *function.Env) error {
	verdict, err := p.plugin.Call(ctx, env, "validate", []value.Value{p.config}, nil)
	if errors.Is(err, extension.ErrNoFunction) {
		return nil
	}
	if parts := value.Listify(verdict); err == nil && len(parts) == 2 && !value.Truthy(parts[0]) {
		return fmt.Errorf("its configuration is not valid: %s", value.Str(parts[1]))
	}
	return err
}

func (p *plugged) sense(ctx context.Context, b *beacon) ([]*value.Dict, error) {
	if p.env == nil {
		if time.Now().Before(p.retryAt) {
			return nil, p.fault
		}
		env := b.host.NewEnv(function.Job{Function: "beacons." + b.Module})
		p.fault = p.validate(ctx, env)
		if p.fault != nil {
			env.Memo.Release()
			p.retryAt = time.Now().Add(time.Minute) // each try starts a process
			return nil, p.fault
		}
		p.env = env
	}
	returned, err := p.plugin.Call(ctx, p.env, "beacon", []value.Value{p.config}, nil)
	var events []*value.Dict
	for _, item := range value.Listify(returned) {
		event, ok := item.(*value.Dict)
		if !ok {
			return nil, fmt.Errorf("it must return a list of dicts, and gave %.80s", value.Repr(item))
		}
		events = append(events, event)
	}
	return events, err
}

func (p *plugged) Close() error {
	if p.env != nil {
		p.env.Memo.Release()
	}
	return nil
}
