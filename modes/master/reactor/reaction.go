package reactor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/state/bind"
	"salt/state/value"
	"salt/transport/wire"
)

// reaction is one entry of a rendered file, in Salt's old form or its new one.
type reaction struct {
	Args    value.Value   `arg:"args"`
	Arg     []value.Value `arg:"arg"`
	Kwarg   *value.Dict   `arg:"kwarg"`
	Order   value.Value   `arg:"order"`
	Others  *value.Dict   `arg:"**"`
	keyword *value.Dict
}

// delivery is what a local reaction says beyond its function's arguments.
type delivery struct {
	Target   value.Value   `arg:"tgt,required"`
	Kind     string        `arg:"tgt_type,alias=expr_form"`
	Returner []string      `arg:"ret"`
	Timeout  time.Duration `arg:"timeout"`
	Batch    string        `arg:"batch"`
	Metadata value.Value   `arg:"metadata"`
}

// carryOut starts each reaction of a rendered file. One that is wrong stops no other.
func (r *Reactor) carryOut(ctx context.Context, rendered value.Value) (err error) {
	reactions, ok := rendered.(*value.Dict)
	if !ok && rendered != nil {
		return errors.New("the file must render to a dict of reactions by id")
	}
	for id, body := range reactions.All() {
		kinds, ok := body.(*value.Dict)
		if !ok {
			kinds = value.NewDict(value.Str(body), nil)
		}
		for name, items := range kinds.All() {
			if failure := r.start(ctx, value.Str(name), value.Listify(items)); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", value.Str(id), failure))
			}
		}
	}
	return err
}

func (r *Reactor) start(ctx context.Context, name string, items []value.Value) error {
	settings := value.NewDict()
	for _, item := range items {
		if entry, ok := item.(*value.Dict); ok {
			settings.Update(entry)
		} else {
			name += "." + value.Str(item)
		}
	}
	var re reaction
	if err := bind.Settings(&re, settings); err != nil {
		return err
	}
	re.keyword = re.Kwarg.Copy()
	for _, item := range value.Listify(re.Args) {
		if entry, ok := item.(*value.Dict); ok {
			re.keyword.Update(entry)
		} else {
			re.Arg = append(re.Arg, item)
		}
	}
	switch kind, name, _ := strings.Cut(name, "."); kind {
	case "local", "cmd":
		return r.publish(ctx, name, re)
	case "runner", "wheel":
		return r.runOnMaster(ctx, name, kind == "wheel", re)
	default:
		return fmt.Errorf("'%s' reactions are not supported; use local, runner or wheel", kind)
	}
}

func (r *Reactor) publish(ctx context.Context, name string, re reaction) error {
	var d delivery
	if err := bind.Settings(&d, re.Others); err != nil {
		return err
	}
	call, err := invoke.NewCall(name, re.Arg, re.keyword)
	target, targetErr := invoke.NewTarget(d.Kind, d.Target)
	metadata, metadataErr := wire.Pack(d.Metadata)
	if err := errors.Join(err, targetErr, metadataErr); err != nil {
		return err
	}
	p := wire.Publication{Job: wire.Job{Calls: []wire.Call{call}, Target: target, Returners: d.Returner, Metadata: metadata}, Timeout: d.Timeout, Async: true}
	if d.Batch != "" {
		p.Batch = &wire.Batch{Size: d.Batch}
	}
	return r.Publish(ctx, r.Access.Master(r.Config.User), p, func(wire.Update) error { return nil })
}

func (r *Reactor) runOnMaster(ctx context.Context, name string, wheel bool, re reaction) error {
	re.keyword.Update(re.Others)
	call, err := invoke.NewCall(name, re.Arg, re.keyword)
	if err != nil {
		return err
	}
	select {
	case r.runners <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	r.Background.Go(func() {
		defer func() { <-r.runners }()
		if jid, outcome := r.RunFor(ctx, "Reactor", wire.MasterCall{Call: call, Wheel: wheel}); outcome.Retcode != 0 && ctx.Err() == nil {
			r.Host.Log.Error("a reaction failed", "fun", name, "jid", jid, "error", outcome.Err)
		}
	})
	return nil
}
