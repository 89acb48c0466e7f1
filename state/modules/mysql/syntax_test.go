package mysql

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func awkward() *rapid.Generator[string] {
	pieces := []string{"a", "`", "'", `"`, `\`, ";", ",", ".", "(", ")", " ON ", " TO ", "-- ", "/*", "#", "\n"}
	join := func(chosen []string) string { return strings.Join(chosen, "") }
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8), join)
}

func TestQuotedTextNeverEndsAStatement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		for _, text := range rapid.SliceOf(awkward()).Draw(t, "texts") {
			want = append(want, "SELECT "+literal(text)+" AS "+identifier(text))
		}
		if got := statements(strings.Join(want, "; -- note;\r\n")); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestAGrantReadsBackAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := wish{
			who:        who{awkward().Draw(t, "user"), "%"},
			privileges: []privilege{{"SELECT", strings.ToLower(awkward().Draw(t, "column"))}, {name: "LOCK TABLES"}},
			on:         scope{database: awkward().Draw(t, "database"), table: awkward().Draw(t, "table")},
		}
		list, rest, _ := cut(strings.TrimPrefix(w.grant(), "GRANT "), " ON ")
		target, _, _ := cut(rest, " TO ")
		on, _ := parseScope(target)
		privileges, err := parsePrivileges(list)
		if err != nil || on != w.on || !slices.Equal(privileges, w.privileges) {
			t.Fatalf("%s read as %v on %v (%v)", w.grant(), privileges, on, err)
		}
	})
}

// The hash is what MySQL 9.6 stored for this password.
func TestTheHashOfMySQLIsChecked(t *testing.T) {
	const stored = "$A$00A$D\u0013F5[\u0014b\u000bat3[\t\u0018EX\u0012&K)un30siBKM41B9OC1Mjd9emI9mX.KGlERCN1bK.N0jW8"
	if !sha2Accepts(stored, "it's secret") || sha2Accepts(stored, "another") || sha2Accepts("$A$005$short", "") {
		t.Fatal("only the right password may be accepted")
	}
}
