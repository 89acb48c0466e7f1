package output

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"salt/state/value"
)

// summary counts one host's states.
type summary struct {
	succeeded, failed, pending, changed, warned int
	// Parallel states overlap, so only the longest adds to the run time.
	serialTime, longestParallel float64
}

func (t *summary) add(s stateReturn, changed bool) {
	switch {
	case s.failed():
		t.failed += s.count
	case s.pending():
		t.pending += s.count
	default:
		t.succeeded += s.count
	}
	if changed {
		t.changed += max(1, s.Dict.Dict("changes").Dict(compressedChanges).Len())
	}
	if s.Has("__parallel__") {
		t.longestParallel = max(t.longestParallel, s.milliseconds())
	} else {
		t.serialTime += s.milliseconds()
	}
}

func (s stateReturn) milliseconds() float64 {
	if ms, ok := value.Float(s.Get("duration")); ok {
		return ms
	}
	ms, _ := strconv.ParseFloat(strings.TrimSuffix(s.Text("duration"), " ms"), 64)
	return ms
}

func (o Options) summary(host string, t summary) []string {
	total, columns := t.succeeded+t.failed+t.pending, len("Succeeded: ")
	if total > 0 {
		columns += len(strconv.Itoa(max(t.succeeded, t.failed, t.pending)))
	}
	rule := strings.Repeat("-", columns)
	count := func(c color, label string, n value.Value) string {
		return o.paint(c, fmt.Sprintf("%s: %*s", label, columns-len(label)-2, value.Str(n)))
	}
	var notes []string
	if t.pending > 0 {
		notes = append(notes, o.paint(lightYellow, "unchanged="+strconv.Itoa(t.pending)))
	}
	if t.changed > 0 {
		notes = append(notes, o.paint(green, "changed="+strconv.Itoa(t.changed)))
	}
	succeeded := count(green, "Succeeded", t.succeeded+t.pending)
	if notes != nil {
		succeeded += " (" + strings.Join(notes, ", ") + ")"
	}
	failure := cyan
	if t.failed > 0 {
		failure = red
	}
	lines := []string{o.paint(cyan, "\nSummary for "+o.harmless(host)+"\n"+rule), succeeded, count(failure, "Failed", t.failed)}
	if o.enabled("state_output_pct", false) && total > 0 {
		percent := func(n int) float64 { return math.Round(10000*float64(n)/float64(total)) / 100 }
		lines = append(lines, count(green, "Success %", percent(total-t.failed)), count(failure, "Failure %", percent(t.failed)))
	}
	if t.warned > 0 {
		lines = append(lines, count(lightRed, "Warnings", t.warned))
	}
	lines = append(lines, o.paint(cyan, fmt.Sprintf("%s\nTotal states run: %*d", rule, columns-7, total)))
	if o.enabled("state_output_profile", true) {
		elapsed, unit := t.serialTime+t.longestParallel, "ms"
		if elapsed > 999 {
			elapsed, unit = elapsed/1000, "s"
		}
		lines = append(lines, o.paint(cyan, fmt.Sprintf("Total run time: %*.3f %s", columns-5, elapsed, unit)))
	}
	return lines
}

const compressedChanges = "compressed changes"

// compressIDs folds the states that "names" made from one ID, where their results agree.
func compressIDs(states []stateReturn) []stateReturn {
	var groups [][]stateReturn
	places := map[[4]string]int{}
	for _, s := range states {
		key := [4]string{s.module, s.id, s.Text("__sls__"), value.Str(s.Get("result"))}
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], s)
	}
	folded := make([]stateReturn, len(groups))
	for i, group := range groups {
		if folded[i] = group[0]; len(group) > 1 {
			folded[i] = fold(group)
		}
	}
	return folded
}

func fold(group []stateReturn) stateReturn {
	folded, changes, elapsed := group[0], value.NewDict(), 0.0
	for _, s := range group {
		elapsed += s.milliseconds()
		if value.Truthy(s.Get("changes")) {
			changes.Set(s.name, s.Get("changes"))
		}
	}
	folded.Dict, folded.count = folded.Copy(), len(group)
	folded.name = strings.Join([]string{"state_compressed", folded.Text("__sls__"), folded.id, value.Str(folded.Get("result"))}, "_")
	folded.id = fmt.Sprintf("%s (%d)", folded.id, len(group))
	folded.Set("duration", math.Round(elapsed*1000)/1000)
	if changes.Len() > 0 {
		folded.Set("changes", value.NewDict(compressedChanges, changes))
	}
	return folded
}
