package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/state/bind"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// reaction is one entry of a rendered file, in Salt's old form or its new one.
type reaction struct {
	Args   value.Value   `arg:"args"`
	Arg    []value.Value `arg:"arg"`
	Kwarg  *value.Dict   `arg:"kwarg"`
	Order  value.Value   `arg:"order"`
	Others *value.Dict   `arg:"**"`

	id, name string
	keyword  *value.Dict
}

// delivery is what a local reaction says beyond its function's arguments.
type delivery struct {
	Target    value.Value   `arg:"tgt,required"`
	Kind      string        `arg:"tgt_type,alias=expr_form"`
	Returner  []string      `arg:"ret"`
	Timeout   time.Duration `arg:"timeout"`
	Batch     string        `arg:"batch"`
	BatchWait time.Duration `arg:"batch_wait"`
	Subset    int           `arg:"subset"`
	Metadata  value.Value   `arg:"metadata"`
	invoke.GateArgs
}

// carryOut starts each reaction of a rendered file. One that is wrong stops no other.
func (r *Reactor) carryOut(ctx context.Context, rendered value.Value, about wire.MinionID) error {
	reactions, err := parse(rendered)
	for _, re := range reactions {
		failure := re.keepAsText(about)
		if failure == nil {
			failure = r.start(ctx, re)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", re.id, failure))
		}
	}
	return err
}

// parse returns the sound reactions of a file in their order, and the faults of the rest.
func parse(rendered value.Value) (reactions []reaction, err error) {
	byID, ok := rendered.(*value.Dict)
	if !ok && rendered != nil {
		return nil, errors.New("the file must render to a dict of reactions by id")
	}
	for id, body := range byID.All() {
		kinds, ok := body.(*value.Dict)
		if !ok {
			kinds = value.NewDict(value.Str(body), nil)
		}
		for name, items := range kinds.All() {
			re := reaction{id: value.Str(id), name: value.Str(name)}
			if failure := re.read(value.Listify(items)); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", re.id, failure))
			} else {
				reactions = append(reactions, re)
			}
		}
	}
	slices.SortStableFunc(reactions, func(a, b reaction) int { return cmp.Compare(a.rank(), b.rank()) })
	return reactions, err
}

func (re *reaction) read(items []value.Value) error {
	settings := value.NewDict()
	for _, item := range items {
		if entry, ok := item.(*value.Dict); ok {
			settings.Update(entry)
		} else {
			re.name += "." + value.Str(item)
		}
	}
	if err := bind.Settings(re, settings); err != nil {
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
	return nil
}

// keepAsText sees to it that the id of an event's minion, if it looks like a pattern or a list,
// names that minion alone.
func (re *reaction) keepAsText(id wire.MinionID) error {
	if id.Validate() != nil || id.CheckPlain() == nil {
		return nil //nolint:nilerr // such text is no minion's id
	}
	written := strings.TrimSpace(string(id)) // as YAML leaves it
	mentions := func(v value.Value) bool {
		return slices.ContainsFunc(secret.Texts(v), func(text string) bool { return strings.Contains(text, written) })
	}
	target := re.Others.Get("tgt")
	if kind, _, _ := strings.Cut(re.name, "."); kind != "local" && kind != "cmd" {
		target = value.NewList(value.NewList(re.Arg...), re.keyword, re.Others)
	} else if texts := secret.Texts(target); len(texts) == 1 && strings.TrimSpace(texts[0]) == written {
		re.Others.Delete("expr_form")
		re.Others.Update(value.NewDict("tgt", value.NewList(string(id)), "tgt_type", "list"))
		return nil
	}
	if mentions(target) {
		return fmt.Errorf("not carried out, since %w", id.CheckPlain())
	}
	return nil
}

// rank orders reactions as states are: first, numbers, those without an order, negative numbers, last.
func (re *reaction) rank() float64 {
	const unordered = 1e9
	switch n, isNumber := value.Float(re.Order); {
	case re.Order == "first":
		return math.Inf(-1)
	case re.Order == "last":
		return math.Inf(1)
	case !isNumber:
		return unordered
	case n < 0:
		return 2*unordered + n
	default:
		return n
	}
}

func (r *Reactor) start(ctx context.Context, re reaction) error {
	switch kind, name, _ := strings.Cut(re.name, "."); kind {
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
	job := wire.Job{Calls: []wire.Call{call}, Target: target, Returners: d.Returner, Metadata: metadata}
	p := wire.Publication{Job: job, Timeout: d.Timeout, Subset: d.Subset}
	if p.Batch, err = d.Roll(wire.Batch{Size: d.Batch, Wait: d.BatchWait}); err != nil {
		return err
	}
	return r.master.PublishFor(ctx, r.user, p)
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
	r.master.Go(func() {
		defer func() { <-r.runners }()
		jid, outcome := r.master.RunFor(ctx, "Reactor", wire.MasterCall{Call: call, Wheel: wheel})
		if outcome.Retcode != 0 && ctx.Err() == nil {
			r.host.Log.Error("a reaction failed", "fun", name, "jid", jid, "error", outcome.Err)
		}
	})
	return nil
}
