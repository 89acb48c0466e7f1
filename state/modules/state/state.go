// Package state is the state execution module: it compiles SLS files and runs or shows them.
//
// Nothing runs if anything fails to compile. A function that runs states waits
// for or refuses another run on the same machine; one that only shows does neither.
package state

import (
	"salt/state/function"
)

// Module returns the state module.
func Module() function.Module {
	return function.Module{Name: "state", Functions: []function.Function{
		function.Define("apply", "Run the named SLS files, or without any the highstate.", apply),
		function.Define("test", "Show what state.apply would change, and change nothing.", dryRun),
		function.Define("highstate", "Run the SLS files that the top file gives to this minion.", highstate),
		function.Define("top", "Run the highstate from another top file.", top),
		function.Define("sls", "Run the named SLS files.", runSLS),
		function.Define("sls_id", "Run one ID of the named SLS files, and what it requires.", runID),
		function.Define("single", "Run one state function.", single),
		function.Define("high", "Run high data.", high),
		function.Define("low", "Run one low chunk.", low),
		function.Define("template", "Render and run an SLS file that lies on the minion.", template),
		function.Define("template_str", "Render and run the text of an SLS.", templateText),

		function.Query("show_sls", "Return the high data of the named SLS files.", ShowSLS),
		function.Query("show_highstate", "Return the high data of the highstate.", showHighstate),
		function.Query("show_low_sls", "Return the states of the named SLS files, in order, before extend, exclude, use and the _in requisites.", showLowSLS),
		function.Query("show_lowstate", "Return the states of the highstate, in the order in which they would run.", showLowstate),
		function.Query("show_states", "List the SLS files whose states the highstate would run.", showStates),
		function.Query("show_top", "Return the SLS files that the top file gives to this minion, by saltenv.", showTop),
		function.Query("show_state_usage", "Say which SLS files the top file gives to this minion, and which not.", showUsage),
		function.Query("sls_exists", "Say whether the named SLS files exist and compile.", slsExists),
		function.Query("id_exists", "Say whether the named SLS files declare all of the IDs.", idExists),
		function.Query("graph", "Draw the requisites of the named SLS files, or of the highstate, as DOT or Mermaid.", graph),

		function.Define("request", "Do a dry run, and keep it for someone at the minion to approve.", request),
		function.Query("check_request", "Return the requests that wait, each with its dry run.", checkRequest),
		function.Define("clear_request", "Drop a request, or all.", clearRequest),
		function.Define("run_request", "Run a request, and drop it.", runRequest),

		function.Define("running", "List the state runs that are under way or queued.", running),
		function.Define("pause", "Make a run wait before a state.", pause),
		function.Define("resume", "Let a paused run go on.", resume),
		function.Define("soft_kill", "Make a run end before a state.", softKill),
		function.Define("get_pauses", "Return the pauses of the runs that are under way.", getPauses),
		function.Define("disable", "Switch off SLS files, state functions or the highstate.", disable),
		function.Define("enable", "Undo state.disable.", enable),
		function.Query("list_disabled", "List what state.disable has switched off.", listDisabled),
	}}
}
