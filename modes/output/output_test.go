package output

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"salt/state/value"
)

func TestNothingReturnedDrivesATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("a \n\r\x1b\x07\x08\x7f\u009b["))).Draw(t, "text")
		state := value.NewDict("result", false, "comment", text, "changes", value.NewDict(text, text), "warnings", value.NewList(text),
			"name", text, "start_time", text, "duration", text, "data", value.NewList(text))
		data := rapid.SampledFrom([]value.Value{
			text, value.NewList(text), value.NewDict("a_|-"+text+"_|-b"+text+"_|-"+text, state), value.NewDict(text, value.Bytes(text)),
		}).Draw(t, "data")
		key := rapid.SampledFrom([]string{text, "minions"}).Draw(t, "key")
		o := Options{Terminal: true, StateOutput: rapid.SampledFrom([]string{"full", "terse"}).Draw(t, "mode")}
		for _, name := range Names() {
			shown, err := Format(name, value.NewDict(key, data), o)
			if err != nil || strings.ContainsFunc(shown, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
				t.Fatalf("%s printed %q, %v", name, shown, err)
			}
		}
	})
}

func TestAMinionMayBeNamedLikeAnEnvelope(t *testing.T) {
	run := value.NewDict("test_|-a_|-a_|-nop", value.NewDict("result", true, "comment", "", "changes", value.NewDict()))
	for _, id := range []string{"data", "return", "retcode"} {
		if shown, _ := Format("highstate", value.NewDict(id, run), Options{}); !strings.Contains(shown, "Summary for "+id) {
			t.Errorf("%s:\n%s", id, shown)
		}
	}
}
