package python

import (
	"cmp"
	"context"
	"errors"
	"time"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

// request is one command of an accepted minion.
type request struct {
	*connection
	load  *value.Dict
	with  algorithms
	nonce string
}

// A command returns what the minion is to be told even if it fails, since the protocol has no errors.
type command func(request, context.Context) (value.Value, error)

const pillarCommand = "_pillar"

// commands is all that an accepted Python minion can ask.
func commands() map[string]command {
	return map[string]command{
		"_return": request.takeReturn, "_minion_event": request.fireEvents,
		pillarCommand: request.pillar, "_master_opts": request.masterOptions, "_master_tops": request.tops,

		"_file_envs": request.saltenvs, "_file_list": request.listFiles, "_dir_list": request.listFolders,
		"_file_list_emptydirs": request.listEmptyFolders, "_symlink_list": request.listLinks,
		"_file_hash": request.hashFile, "_file_find": request.findFile, "_serve_file": request.readFile,
		"_file_recv": request.pushFile,

		"_mine": request.setMine, "_mine_get": request.readMine, "_mine_delete": request.deleteMine,
		"_mine_flush": request.flushMine,

		"minion_pub": request.publish, "pub_ret": request.publishedReturns, "minion_runner": request.runRunner,

		"_register_resources": request.registerResources,
	}
}

// registerResources is asked by every minion from 3008 on, most of which have none.
func (r request) registerResources(context.Context) (value.Value, error) {
	if value.Truthy(r.load.Get("resources")) {
		return false, errors.New("resources are not supported, so no target will match those of this minion")
	}
	return true, nil
}

// packed encodes a field again. What decodeDict has let in is within Pack's limits.
func packed(field value.Value) wire.Packed {
	data, _ := wire.Pack(field)
	return data
}

func (r request) takeReturn(ctx context.Context) (value.Value, error) {
	load := r.load
	jid := wire.JID(load.Text("jid"))
	if take := r.account.asker(jid); take != nil {
		take(load.Get("return"))
		return nil, nil
	}
	ret := wire.Return{JID: jid, Retcode: retcode(load), Outputter: load.Text("out")}
	var err error
	if ret.Value, err = wire.Pack(load.Get("return")); err != nil {
		ret.Value, ret.Retcode = wire.PackText("ERROR: the return cannot be stored: "+err.Error()), 1
	}
	switch {
	case jid == "nocache":
		return nil, nil
	case jid != "req" && !load.Has("schedule"):
		return nil, r.Master.Return(ctx, r.account.id, ret)
	case jid.Validate() != nil:
		ret.JID = r.Master.NextID()
	}
	args := load.Get("fun_args")
	if args == nil {
		args = load.Get("arg")
	}
	call := wire.Call{Function: load.Text("fun"), Args: packed(value.NewList(value.Listify(args)...))}
	ret.Own = &wire.Job{JID: ret.JID, Calls: []wire.Call{call}, User: load.Text("user"), Schedule: load.Text("schedule")}
	if load.Has("metadata") {
		ret.Own.Metadata = packed(load.Get("metadata"))
	}
	_, err = wire.RecordJob.Call(ctx, r.seat, ret)
	return nil, err
}

// retcode is the worst of a job's functions.
func retcode(load *value.Dict) (worst int) {
	given := load.Get("retcode")
	codes := value.Listify(given)
	if byName, ok := given.(*value.Dict); ok {
		codes = nil
		for _, code := range byName.All() {
			codes = append(codes, code)
		}
	}
	for _, code := range codes {
		worst = max(worst, number(code), -number(code))
	}
	if byName, ok := load.Get("success").(*value.Dict); ok && byName.Len() > len(codes) { // one that raised has no code
		worst = max(worst, 1)
	}
	if worst == 0 && given == nil && load.Get("success") == false {
		return 1
	}
	return worst
}

func (r request) fireEvents(ctx context.Context) (value.Value, error) {
	events := []value.Value{r.load}
	if r.load.Has("events") {
		events = value.Listify(r.load.Get("events"))
	}
	var failure error
	for _, item := range events {
		event, _ := item.(*value.Dict)
		tag, data := event.Text("tag"), item
		if event.Has("data") {
			data = event.Get("data")
		}
		if tag == "salt/minion/"+string(r.account.id)+"/start" {
			r.announceStart(ctx, event.Dict("grains"))
			continue
		}
		_, err := wire.FireEvent.Call(ctx, r.seat, wire.Event{Tag: tag, Data: packed(data)})
		if wire.CodeOf(err) != wire.CodeDenied { // the handler has logged that
			failure = cmp.Or(failure, err)
		}
	}
	return nil, failure
}

// announceStart waits until the minion takes jobs, or a reaction to its start would find it away.
// It says that it has started just before it begins to listen, so the answer cannot wait.
func (r request) announceStart(ctx context.Context, grains *value.Dict) {
	a := r.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.starting {
		return
	}
	a.starting = true
	var settled <-chan struct{}
	if a.newest != nil {
		settled = a.newest.settled
	}
	r.tasks.Go(func() {
		select {
		case <-settled:
		case <-time.After(greetingPatience):
		case <-ctx.Done():
			return
		}
		a.mu.Lock()
		a.starting = false
		a.mu.Unlock()
		r.Master.Started(a.id, grains)
	})
}

func (r request) pillar(ctx context.Context) (value.Value, error) {
	failed := func(err error) (value.Value, error) {
		return value.NewDict("_errors", value.NewList(err.Error())), err
	}
	if value.Truthy(r.load.Get("ext")) {
		return failed(errors.New("an external pillar that a minion names is not supported; set ext_pillar on the master"))
	}
	query := wire.PillarQuery{
		Grains: packed(r.load.Get("grains")), Override: packed(r.load.Get("pillar_override")),
		Saltenv: r.load.Text("saltenv"), Pillarenv: r.load.Text("pillarenv"), Keep: true,
	}
	if _, err := wire.PutGrains.Call(ctx, r.seat, query.Grains); err != nil {
		return failed(err)
	}
	pillar, err := wire.GetPillar.Call(ctx, r.seat, query)
	if err != nil {
		return failed(err)
	}
	r.account.hasPillar.Store(true)
	return pillar.Data, nil
}

// sealPillar wraps a pillar as minions expect: signed, under a key of its own, which is under the minion's RSA key.
func (r request) sealPillar(pillar value.Value) ([]byte, error) {
	if r.with.encryption == 0 || r.with.signing == 0 {
		return nil, errMalformed
	}
	key := newSecret()
	sealedKey, err := r.with.encrypt(r.account.public, key.text)
	if err != nil {
		return nil, err
	}
	data, signature, err := r.signed(r.with, value.NewDict("key", sealedKey, "pillar", pillar, "nonce", r.nonce))
	if err != nil {
		return nil, err
	}
	sealed := key.seal("", packed(value.NewDict("data", data, "sig", signature)))
	return wire.Pack(value.NewDict("key", sealedKey, "pillar", value.Bytes(sealed)))
}

func (r request) masterOptions(ctx context.Context) (value.Value, error) {
	saltenvs, err := wire.FileEnvs.Call(ctx, r.seat, wire.None{})
	roots := value.NewDict()
	for _, name := range saltenvs {
		roots.Set(name, value.NewList())
	}
	options := r.Settings.Copy()
	options.Delete("master_tops")
	options.Set("file_roots", roots)
	return options, err
}

func (r request) tops(ctx context.Context) (value.Value, error) {
	if r.Settings.Get("master_tops") != true {
		return value.NewDict(), nil
	}
	tops, err := wire.GetTops.Call(ctx, r.seat, packed(r.load.Dict("opts").Get("grains")))
	if err != nil {
		return err.Error(), err // a minion fails on this, where with no tops it would apply too little
	}
	return tops.Dict(), nil
}

func (r request) changeMine(ctx context.Context, change wire.MineChange) (value.Value, error) {
	_, err := wire.ChangeMine.Call(ctx, r.seat, change)
	return err == nil, err
}

func (r request) setMine(ctx context.Context) (value.Value, error) {
	change := wire.MineChange{Clear: value.Truthy(r.load.Get("clear"))}
	for name, item := range r.load.Dict("data").All() {
		entry := wire.MineEntry{Name: value.Str(name)}
		if wrapped, _ := item.(*value.Dict); wrapped.Has("__saltmine_acl__") {
			item = wrapped.Get("__data__")
			if wrapped.Has("allow_tgt") {
				allowed, err := invoke.NewTarget(cmp.Or(wrapped.Text("allow_tgt_type"), "glob"), wrapped.Get("allow_tgt"))
				if err != nil {
					return false, err
				}
				entry.Allow = &allowed
			}
		}
		entry.Value = packed(item)
		change.Set = append(change.Set, entry)
	}
	return r.changeMine(ctx, change)
}

func (r request) deleteMine(ctx context.Context) (value.Value, error) {
	return r.changeMine(ctx, wire.MineChange{Delete: []string{r.load.Text("fun")}})
}

func (r request) flushMine(ctx context.Context) (value.Value, error) {
	return r.changeMine(ctx, wire.MineChange{Clear: true})
}

func (r request) readMine(ctx context.Context) (value.Value, error) {
	args := invoke.MineArgs{Target: r.load.Get("tgt"), Names: r.load.Get("fun"), Kind: cmp.Or(r.load.Text("tgt_type"), "glob")}
	found, err := args.Get(r.account.id, func(query wire.MineQuery) ([]wire.MineResult, error) {
		return wire.ReadMine.Call(ctx, r.seat, query)
	})
	if err != nil {
		return value.NewDict(), err
	}
	return found, nil
}
