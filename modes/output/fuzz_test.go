package output

import (
	"strings"
	"testing"
	"unicode"

	"salt/state/value"
	"salt/state/yaml"
)

// A minion chooses what it returns, so no shape of data may crash an outputter or drive the terminal.
func FuzzReturns(f *testing.F) {
	f.Add(`web: {"a_|-b_|-c_|-d": {result: null, comment: "x\ny", changes: {out: highstate, ret: {m: [1]}}, duration: 1.5,
  start_time: x, warnings: [w], __run_num__: 0}}`, byte(0))
	f.Add(`{minions: [a, "\e[2J"], local: {k: v}, rows: [{a_b: 1}, [2, 3], 4]}`, byte(7))
	f.Add(`{return: {data: {m_master: {"salt_|-a_|-state.sls_|-b": {result: true, name: state.sls, changes: {}}}}}}`, byte(9))
	f.Fuzz(func(t *testing.T, text string, choices byte) {
		document, err := yaml.LoadDocument(text, yaml.Options{MaxAliased: 1 << 16})
		if err != nil {
			return
		}
		o := Options{
			Terminal: true, StateVerbose: true, StateOutput: []string{"full", "terse", "changes_id", "filter"}[choices&3],
			Settings: value.NewDict("state_compress_ids", choices&4 != 0, "state_tabular", choices&8 != 0),
		}
		drives := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		for _, name := range Names() {
			if shown, _ := Format(name, document.Value, o); strings.ContainsFunc(shown, drives) {
				t.Fatalf("%s printed %q", name, shown)
			}
		}
	})
}
