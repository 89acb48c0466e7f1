package engine

import (
	"fmt"

	"salt/state/sls"
	"salt/state/value"
)

// watchFunction is the function under which Salt reports a listener's watch action.
const watchFunction = "mod_watch"

// dueListeners plans the watch action of each state that listens to one that changed.
// It also returns how each of those states ended. One that never had its turn does not act.
func dueListeners(plan *sls.Plan, results []*result) (due *sls.Plan, heard []*result) {
	due, planned := &sls.Plan{}, map[int]bool{}
	for _, listen := range plan.Listens {
		if target := results[listen.Target]; target == nil || !target.changed() || planned[listen.Listener] {
			continue
		}
		own := results[listen.Listener]
		if own == nil {
			continue
		}
		planned[listen.Listener], heard = true, append(heard, own)
		listener := *plan.Steps[listen.Listener].Chunk
		listener.Arguments = append([]sls.Argument{listener.Arguments[0], {Key: "sfun", Value: listener.Function}}, listener.Arguments[1:]...)
		listener.ID, listener.Function = "listener_"+listener.ID, watchFunction
		due.Steps = append(due.Steps, sls.Step{Chunk: &listener})
	}
	return due, heard
}

// reportUnheard adds Salt's stand-in failure for each listen that names no state.
func (r *run) reportUnheard(plan *sls.Plan, results []*result) {
	for _, d := range plan.Unheard {
		if d.Source >= 0 && (results[d.Source] == nil || !results[d.Source].changed()) {
			continue
		}
		r.report.Returns.Set(fmt.Sprintf("Listen_Error_|-listen_%s_|-listen_%s_|-Listen_Error", d.Target, d.Module), value.NewDict(
			"comment", fmt.Sprintf("Referenced state %s: %s does not exist", d.Module, d.Target),
			"name", "listen_"+d.Module+":"+d.Target, "result", false, "changes", value.NewDict(), "__run_num__", r.numbered))
		r.numbered++
		r.report.Failed = true
	}
}
