package growth

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// lines returns n lines, in each of which # stands for its number.
func lines(n int, line string) string {
	var out strings.Builder
	for i := range n {
		out.WriteString(strings.ReplaceAll(line, "#", strconv.Itoa(i)) + "\n")
	}
	return out.String()
}

// applied is the row of an SLS that has the variables n, and dir for a folder of its own.
func applied(name string, size int, sls string, files func(n int) map[string]string, flags ...string) row {
	return row{name, size, func(b *testing.B, n int) cost {
		all := map[string]string{}
		if files != nil {
			all = files(n)
		}
		all["salt/work.sls"] = fmt.Sprintf("{%% set n, dir = %d, opts.root_dir %%}\n%s", n, sls)
		return call(b, all, append([]string{"state.apply", "work"}, flags...)...)
	}}
}

// computed is the row of a template whose variable "count" must end up as n.
func computed(name string, size int, template string) row {
	return applied(name, size, template+"\nresult:\n  test.configurable_test_state: [result: {{ count == n }}]", nil)
}

func each(body string) string { return "{% for i in range(n) %}\n" + body + "\n{% endfor %}\n" }

func file(name, line string) func(int) map[string]string {
	return func(n int) map[string]string { return map[string]string{name: lines(n, line)} }
}

func init() {
	rows = append(rows, requisiteRows()...)
	rows = append(rows, fileRows()...)
	rows = append(rows, dataRows()...)
}

func requisiteRows() []row {
	first := file("salt/first.sls", "a#-x: test.succeed_with_changes")
	requiring := func(requisite string) string {
		return "include: [first]\n" + each("b{{ i }}:\n  test.nop: ["+requisite+"]")
	}
	included := func(n int) map[string]string {
		files := map[string]string{}
		for i := range n {
			files[fmt.Sprintf("salt/part/p%d.sls", i)] = fmt.Sprintf("s%d: test.nop", i)
		}
		return files
	}
	return []row{
		applied("states", 3000, each("s{{ i }}: test.nop"), nil),
		applied("states, as JSON", 3000, each("s{{ i }}: test.nop"), nil, "--out=json"),
		applied("states, as YAML", 3000, each("s{{ i }}: test.nop"), nil, "--out=yaml"),
		applied("states in a dry run", 3000, each("{{ dir }}/d{{ i }}/f: file.managed"), nil, "test=True"),
		applied("names of one state", 3000, "s:\n  test.nop: [names: {{ range(n) | map('string') | list | json }}]", nil),
		applied("included files", 500, "include: [part.*]", included),
		applied("a chain of requisites", 3000,
			"s0: test.nop\n"+each("s{{ i + 1 }}:\n  test.nop: [require: [s{{ i }}]]"), nil),
		applied("states that require one SLS", 2000, requiring("require: [sls: first]"), first),
		applied("states that watch one glob", 2000,
			"include: [first]\n"+each("b{{ i }}:\n  module.wait: [name: test.true, watch: [test: a*]]"), first),
		applied("states that each require a glob", 2000, requiring("require: [test: a{{ i }}-*]"), first),
		applied("require_in of one state", 3000, "last: test.nop\n"+each("s{{ i }}:\n  test.nop: [require_in: [last]]"), nil),
		applied("listeners", 2000, requiring("listen: [test: a{{ i }}-x]"), first),
		applied("prereq", 2000, requiring("prereq: [test: a{{ i }}-x]"), first),
		applied("extend", 2000, "include: [first]\nextend:\n"+each("  a{{ i }}-x:\n    test: [order: 1]"), first),
	}
}

func fileRows() []row {
	changed := func(n int) map[string]string {
		return map[string]string{"f": lines(n, "# a\n# b\n# c"), "salt/f": lines(n, "# a\n# B\n# c")}
	}
	tree := func(n int) map[string]string {
		files := map[string]string{}
		for i := range n {
			files[fmt.Sprintf("salt/tree/d%d/f%d", i/10, i)] = "text"
			files[fmt.Sprintf("out/d%d/old%d", i/10, i)] = "text"
		}
		return files
	}
	edit := func(state string) string { return "{{ dir }}/f:\n  " + state }
	list := func(key, line string) string { return "\n    - " + key + ":\n" + each("        "+line) }
	return []row{
		applied("a diff with scattered changes", 20000, edit("file.managed: [source: salt://f]"), changed),
		applied("file.managed", 500, each("{{ dir }}/f{{ i }}:\n  file.managed: [contents: text]"), nil),
		applied("file.recurse with clean", 300, "{{ dir }}/out:\n  file.recurse: [source: salt://tree, clean: True]", tree),
		applied("file.append", 10000, edit("file.append:"+list("text", "- new {{ i }}")), file("f", "old #")),
		applied("file.append, all present", 10000, edit("file.append:"+list("text", "- old {{ i }}")), file("f", "old #")),
		applied("file.replace", 10000, edit("file.replace: [pattern: old, repl: new]"), file("f", "old #")),
		applied("file.keyvalue", 10000, edit("file.keyvalue:"+list("key_values", "k{{ i }}: new")), file("f", "k#=old")),
		applied("file.line", 20000, edit("file.line: [mode: insert, location: end, content: new]"), file("f", "old #")),
		applied("ini.options_present", 5000, edit("ini.options_present:"+list("sections", "k{{ i }}: new")),
			file("f", "k#=old")),
		applied("file.accumulated", 2000, edit("file.blockreplace: [append_if_not_found: True]\n")+each(
			"s{{ i }}:\n  file.accumulated: [name: a, filename: {{ dir }}/f, text: t{{ i }}, require_in: [file: {{ dir }}/f]]"),
			file("f", "old")),
	}
}

func dataRows() []row {
	const dict = "{% set d = {} %}{% for i in range(n) %}{% do d.update({i: {'k': [i]}}) %}{% endfor %}"
	pillar := func(n int) map[string]string {
		return map[string]string{"pillar/top.sls": "base: {'*': [a, b]}", "pillar/a.sls": lines(n, "k#: {a: 1}"),
			"pillar/b.sls": lines(n, "k#: {b: 1}")}
	}
	return []row{
		computed("deleting from a dict", 30000,
			dict+"{% for i in range(n) %}{% do d.pop(i) %}{% endfor %}{% set count = n - d | length %}"),
		computed("unique and difference of dicts", 10000,
			dict+"{% set count = d.values() | unique | difference([{}] * n) | length %}"),
		computed("sorting", 30000, dict+"{% set count = d.values() | sort(attribute='k', reverse=True) | length %}"),
		computed("writing and reading JSON", 20000, dict+"{% set count = d | json | load_json | length %}"),
		computed("writing and reading YAML", 20000, dict+"{% set count = d | yaml | load_yaml | length %}"),
		computed("merging lists", 10000, dict+"{% set count = salt['slsutil.merge']("+
			"{'l': d.values() | list}, {'l': d.values() | list}, merge_lists=True).l | length %}"),
		applied("pillar", 10000, "{% for key in pillar %}{% do salt['pillar.get'](key ~ ':a') %}{% endfor %}s: test.nop", pillar),
	}
}
