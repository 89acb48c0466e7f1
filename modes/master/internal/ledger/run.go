package ledger

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

// Outcome is how one state ended.
type Outcome string

// The outcomes. Differs is a dry run's.
const (
	Unchanged Outcome = "unchanged"
	Changed   Outcome = "changed"
	Differs   Outcome = "differs"
	Broke     Outcome = "failed"
)

// State is one state's result. It is stored.
type State struct {
	ID       string      `msgpack:"id" salt:"id"`
	Function string      `msgpack:"fun" salt:"function"`
	Name     string      `msgpack:"name,omitempty" salt:"name"`
	SLS      string      `msgpack:"sls,omitempty" salt:"sls"`
	Outcome  Outcome     `msgpack:"outcome" salt:"outcome"`
	Comment  string      `msgpack:"comment,omitempty" salt:"comment"`
	Changes  wire.Packed `msgpack:"changes,omitempty" salt:"changes"`

	order int
}

// Notable returns the states of a run that did not end unchanged, in their order, and how many there were in all.
// ok is false if returned is not the result of a state run.
func Notable(returned value.Value) (states []State, total int, ok bool) {
	results, ok := returned.(*value.Dict)
	for key, item := range results.All() {
		result, _ := item.(*value.Dict)
		module, rest, isState := strings.Cut(value.Str(key), "_|-")
		if !isState || !result.Has("result") {
			return nil, 0, false
		}
		state := State{Outcome: outcomeOf(result)}
		if state.Outcome == Unchanged {
			continue
		}
		parts := strings.Split(rest, "_|-")
		state.ID, state.Function = cmp.Or(result.Text("__id__"), parts[0]), module+"."+parts[len(parts)-1]
		state.Name, state.SLS = result.Text("name"), result.Text("__sls__")
		state.Comment = strings.Join(value.Texts(value.Listify(result.Get("comment"))), "\n")
		state.order, _ = result.Get("__run_num__").(int)
		if changes := result.Get("changes"); value.Truthy(changes) {
			state.Changes, _ = wire.Pack(changes) // it was packed before
		}
		states = append(states, state)
	}
	slices.SortStableFunc(states, func(a, b State) int { return cmp.Compare(a.order, b.order) })
	return states, results.Len(), ok
}

// NotableIn is Notable for a packed return. Most runs change nothing, which it finds out at little cost.
func NotableIn(returned wire.Packed) (states []State, total int, ok bool) {
	if total, ok := countUnchanged(returned); ok {
		return nil, total, true
	}
	return Notable(returned.Value())
}

// countUnchanged is not ok unless returned is a run in which every state succeeded without changes.
func countUnchanged(returned wire.Packed) (total int, ok bool) {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(bytes.NewReader(returned)) // it was checked as it left the store
	total, err := decoder.DecodeMapLen()
	for i := 0; i < total && err == nil; i++ {
		var result struct {
			Result  bool               `msgpack:"result"`
			Changes msgpack.RawMessage `msgpack:"changes"`
		}
		key, keyErr := decoder.DecodeString()
		err = cmp.Or(keyErr, decoder.Decode(&result))
		if !strings.Contains(key, "_|-") || !result.Result || !bytes.Equal(result.Changes, []byte{msgpcode.FixedMapLow}) {
			return 0, false
		}
	}
	return total, err == nil && total >= 0
}

func outcomeOf(result *value.Dict) Outcome {
	switch verdict := result.Get("result"); {
	case verdict == nil:
		return Differs
	case !value.Truthy(verdict):
		return Broke
	case value.Truthy(result.Get("changes")):
		return Changed
	}
	return Unchanged
}

// stateCall is what a call's name and arguments say about its result.
type stateCall struct {
	function string
	// pretends is set if nothing was changed, whatever the result says.
	pretends bool
	// whole is set if the result speaks for all that the minion should be.
	whole bool
}

func classify(job wire.Job) (calls []stateCall) {
	for _, call := range job.Calls {
		if !runsStates(call) {
			continue
		}
		args, kwargs := invoke.Arguments(call, func(string) bool { return true })
		positions := map[string][]string{
			"state.apply": {"mods", "test", "whitelist"}, "state.test": {"mods", "test", "whitelist"},
			"state.highstate": {"test", "whitelist"}, "state.sls": {"mods", "test"},
		}[call.Function]
		for i := range min(len(args), len(positions)) {
			kwargs.Set(positions[i], args[i])
		}
		given := func(names ...string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return value.Truthy(kwargs.Get(name)) })
		}
		c := stateCall{function: call.Function, pretends: call.Function == "state.test" || given("test", "Test", "TEST", "mock")}
		// A dry run with other data asks what would be, and says nothing of what is.
		supposes := c.pretends && given("pillar", "saltenv", "pillarenv")
		c.whole = slices.Contains([]string{"state.apply", "state.test", "state.highstate"}, c.function) &&
			!given("mods", "whitelist", "exclude", "mock") && !supposes
		calls = append(calls, c)
	}
	return calls
}

// run is one minion's result of one stateCall.
type run struct {
	stateCall
	job    wire.Job
	minion wire.MinionID
	at     time.Time
	states []State
	// fault says why no state ran.
	fault string
}

// runsOf leaves out the runs that were refused or cut short, from which nothing can be learnt.
func runsOf(arrived arrivals, calls []stateCall, minion wire.MinionID, ret wire.Return) (runs []run) {
	var all value.Value = value.NewDict()
	if _, unchanged := countUnchanged(ret.Value); !unchanged || len(arrived.job.Calls) > 1 {
		all = ret.Value.Value()
	}
	for i := 0; i < len(calls) && !ret.Interrupted; i++ {
		r, returned := run{stateCall: calls[i], job: arrived.job, minion: minion, at: arrived.at}, all
		byFunction, isDict := all.(*value.Dict)
		if isDict && len(arrived.job.Calls) > 1 {
			returned = byFunction.Get(r.function)
		}
		var ran bool
		if r.states, _, ran = Notable(returned); !ran {
			if r.fault = faultOf(returned); r.fault == "" {
				continue
			}
		}
		runs = append(runs, r)
	}
	return runs
}

func faultOf(returned value.Value) string {
	if _, disabled := returned.(*value.Dict); disabled {
		return ""
	}
	fault := strings.Join(value.Texts(value.Listify(returned)), "\n")
	busy := strings.HasPrefix(fault, `The function "`) && strings.Contains(fault, "is running as PID")
	if busy || strings.HasPrefix(fault, "ERROR executing '") {
		return ""
	}
	return fault
}

// shortened keeps the start of a text.
func shortened(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
