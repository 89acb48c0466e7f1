package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"salt/state/value"
)

// bodyIndent is the column in which a state's comment and changes start.
const bodyIndent = 14

// highstate prints each host's state returns, and anything else as nested does.
func highstate(data value.Value, o Options) string { return o.run(data, 1) }

// run prints a state run that is level orchestrations deep.
func (o Options) run(data value.Value, level int) string {
	hosts, ok := unwrapRun(data).(*value.Dict)
	if !ok || level > value.MaxDepth {
		return nested(unwrapRun(data), 0, o)
	}
	var blocks []string
	for host, returned := range hosts.All() {
		if _, isNumber := returned.(int); host == "retcode" && isNumber && isOrchestration(hosts) {
			continue
		}
		text, _ := o.host(value.Str(host), returned, level)
		blocks = append(blocks, text)
	}
	return strings.Join(blocks, "\n")
}

// unwrapRun takes a run out of the envelopes in which runners and the job cache return it.
func unwrapRun(data value.Value) value.Value {
	for _, key := range []string{"return", "data"} {
		// A minion may itself be called "data" or "return".
		if d, ok := data.(*value.Dict); ok && d.Has(key) && !isRun(d.Dict(key)) && (key == "return" || d.Dict(key) != nil) {
			data = d.Get(key)
		}
	}
	if d, ok := data.(*value.Dict); ok && d.Len() == 1 {
		_, only := d.At(0)
		if job, ok := only.(*value.Dict); ok && job.Has("jid") && job.Has("fun") && job.Dict("return").Has("data") {
			return job.Dict("return").Get("data")
		}
	}
	return data
}

func isOrchestration(hosts *value.Dict) bool {
	return hosts.Len() == 2 || slices.ContainsFunc(hosts.Keys(), func(host value.Value) bool {
		return strings.HasSuffix(value.Str(host), "_master")
	})
}

// isRun reports whether d holds state returns and nothing else.
func isRun(d *value.Dict) bool {
	for tag := range d.All() {
		if !d.Dict(tag).Has("result") || strings.Count(value.Str(tag), "_|-") < 3 {
			return false
		}
	}
	return d.Len() > 0
}

// host prints one host's return, and reports whether anything changed there.
func (o Options) host(name string, returned value.Value, level int) (string, bool) {
	heading := func(c color) string { return o.paint(c, o.stripped(name)+":") }
	switch returned := returned.(type) {
	case bool, int, string:
		lines := []string{heading(cyan)}
		for line := range value.Lines(value.Str(returned), false) {
			lines = append(lines, o.paint(green, "    "+o.harmless(line)))
		}
		return strings.Join(lines, "\n"), true
	case *value.List:
		lines := []string{heading(lightRed), "    " + o.paint(lightRed, "Data failed to compile:")}
		for _, fault := range returned.Items {
			lines = append(lines, o.paint(lightRed, "----------\n    "+o.stripped(value.Str(fault))))
		}
		return strings.Join(lines, "\n"), false
	case *value.Dict:
		if isRun(returned) || returned.Len() == 0 {
			lines, c, changed := o.states(name, returned, level)
			return heading(c) + "\n" + strings.Join(lines, "\n"), changed
		}
	}
	return nested(value.NewDict(name, returned), 0, o), false
}

// stateReturn is one state's return, with the parts of its tag.
type stateReturn struct {
	*value.Dict
	module, id, name, function string
	// count is how many states state_compress_ids folded into this one.
	count int
}

func (s stateReturn) failed() bool  { return s.Get("result") == false }
func (s stateReturn) pending() bool { return s.Get("result") == nil }

func inRunOrder(run *value.Dict) []stateReturn {
	states := make([]stateReturn, 0, run.Len())
	for tag := range run.All() {
		parts := strings.Split(value.Str(tag), "_|-")
		last := len(parts) - 1
		states = append(states, stateReturn{run.Dict(tag), parts[0], parts[1], strings.Join(parts[2:last], "_|-"), parts[last], 1})
	}
	slices.SortStableFunc(states, func(a, b stateReturn) int {
		x, _ := value.Float(a.Get("__run_num__"))
		y, _ := value.Float(b.Get("__run_num__"))
		return cmp.Compare(x, y)
	})
	return states
}

func (o Options) states(host string, run *value.Dict, level int) (lines []string, heading color, changed bool) {
	states := inRunOrder(run)
	if o.enabled("state_compress_ids", false) {
		states = compressIDs(states)
	}
	var total summary
	heading = green
	for _, s := range states {
		changes, changed := o.changes(s, level)
		total.add(s, changed)
		clean := !changed && !s.failed() && !s.pending()
		if clean && (!o.StateVerbose || o.enabled("state_output_diff", false)) {
			continue
		}
		c := green
		switch {
		case s.failed():
			c, heading = red, red
		case s.pending():
			c, heading = lightYellow, lightYellow
		case changed:
			c = cyan
		}
		mode := strings.ToLower(o.StateOutput)
		if strings.HasSuffix(mode, "_id") {
			s.name = s.id
		}
		switch mode = strings.TrimSuffix(mode, "_id"); {
		case mode == "terse", mode == "mixed" && !s.failed(), mode == "changes" && clean, mode == "filter" && o.filters("terse", s):
			lines = append(lines, o.terse(s, c))
		case mode != "filter" || !o.filters("exclude", s):
			lines = o.appendFull(lines, s, c, changes)
			if s.Has("warnings") {
				total.warned++
			}
		}
	}
	return append(lines, o.summary(host, total)...), heading, total.changed > 0
}

// filters reports whether the terse= or exclude= list names the state's result.
func (o Options) filters(list string, s stateReturn) bool {
	results, given := o.Keywords.Lookup(list)
	if !given {
		results = o.Settings.Get("state_output_" + list)
	}
	return slices.ContainsFunc(value.Listify(results), func(listed value.Value) bool {
		return slices.Contains(strings.Split(value.Str(listed), ","), value.Str(s.Get("result")))
	})
}

// changes prints a state's changes, which in an orchestration hold whole runs.
func (o Options) changes(s stateReturn, level int) (string, bool) {
	changes := s.Dict.Dict("changes")
	switch name := s.Text("name"); {
	case !value.Truthy(s.Get("changes")):
		return "", false
	case changes == nil:
		return "Invalid Changes data: " + o.harmless(s.Text("changes")), true
	case s.module == "salt" && (name == "state.orch" || name == "state.orchestrate" || name == "state.sls"):
		return indented("\n"+o.run(changes, level+1), bodyIndent*level), true
	case changes.Get("out") == "highstate" && changes.Dict("ret") != nil && level < value.MaxDepth:
		var text strings.Builder
		anyChanged := false
		for host, returned := range changes.Dict("ret").All() {
			block, changed := o.host(value.Str(host), returned, level+1)
			text.WriteString("\n" + indented(block, bodyIndent))
			anyChanged = anyChanged || changed
		}
		return text.String(), anyChanged
	}
	o.Failed = false
	return strings.TrimRight("\n"+nested(changes, bodyIndent, o), " \n"), true
}

func indented(text string, n int) string {
	return spaces(n) + strings.ReplaceAll(text, "\n", "\n"+spaces(n))
}

func (o Options) profiled(s stateReturn) bool {
	return o.enabled("state_output_profile", true) && s.Has("start_time")
}

func (o Options) appendFull(lines []string, s stateReturn, c color, changes string) []string {
	field := func(label, text string) {
		lines = append(lines, "    "+o.paint(c, label+": "+o.harmless(text)))
	}
	lines = append(lines, o.paint(c, "----------"))
	field("      ID", s.id)
	field("Function", s.module+"."+s.function)
	if s.name != s.id {
		field("    Name", s.name)
	}
	field("  Result", value.Str(s.Get("result")))
	field(" Comment", comment(s))
	if o.profiled(s) {
		field(" Started", s.Text("start_time"))
		field("Duration", s.Text("duration")+" ms")
	}
	lines = append(lines, o.paint(c, "     Changes:   "+changes))
	if s.Has("warnings") {
		lines = append(lines, "   "+o.paint(lightRed, " Warnings: "+wrapped(o.warnings(s))))
	}
	return lines
}

func comment(s stateReturn) string {
	text := strings.ReplaceAll(strings.TrimSpace(value.Str(s.Get("comment"))), "\n", "\n"+spaces(bodyIndent))
	if data := s.Dict.Dict("data"); data != nil {
		for key, v := range data.All() {
			text += "\n\t\t" + value.Str(key) + ": " + value.Str(v)
		}
		return text
	}
	return strings.Join(append([]string{text}, value.Texts(value.Listify(s.Get("data")))...), " ")
}

func (o Options) warnings(s stateReturn) string {
	return o.harmless(strings.Join(value.Texts(value.Listify(s.Get("warnings"))), "\n"))
}

const pageWidth = 80

// wrapped fills the page from bodyIndent, which the first line has already reached.
func wrapped(text string) string {
	var out strings.Builder
	column := bodyIndent
	for i, word := range strings.Fields(text) {
		if i > 0 && column+1+width(word) > pageWidth {
			out.WriteString("\n" + spaces(bodyIndent))
			column = bodyIndent
		} else if i > 0 {
			word = " " + word
		}
		out.WriteString(word)
		column += width(word)
	}
	return out.String()
}

func (o Options) terse(s stateReturn, c color) string {
	result := "Clean"
	switch {
	case s.failed():
		result = "Failed"
	case s.pending():
		result = "Differs"
	case value.Truthy(s.Get("changes")):
		result = "Changed"
	}
	var warnings, line string
	if s.Has("warnings") {
		warnings = o.paint(lightRed, "Warnings:\n"+o.warnings(s))
	}
	if !o.enabled("state_tabular", false) {
		line = fmt.Sprintf(" Name: %s - Function: %s.%s - Result: %s", s.name, s.module, s.function, result)
		if o.profiled(s) {
			line += fmt.Sprintf(" - Started: %s - Duration: %s ms", s.Text("start_time"), s.Text("duration"))
		}
		return warnings + " " + o.paint(c, o.harmless(line))
	}
	if warnings != "" {
		warnings += "\n"
	}
	if o.profiled(s) {
		line = fmt.Sprintf("%s [%7s ms] ", s.Text("start_time"), s.Text("duration"))
	}
	line += fmt.Sprintf("%10s.%-10s %-7s   Name: %s", s.module, s.function, result, s.name)
	return warnings + o.paint(c, o.harmless(line))
}
