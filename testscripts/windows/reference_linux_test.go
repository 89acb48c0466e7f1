package windows

import (
	"os"
	"strings"
	"testing"

	"salt/state/value"
)

const (
	referencePath = "../../docs/reference/windows.md"
	rewriting     = "SALT_RECORD=1 go test ./testscripts/windows"
)

// reference checks the page of what only a Windows binary declares, and so only it can describe.
func (f fleet) reference(t *testing.T) {
	want := "# Functions and states of Windows\n\nThose that Linux lacks, or has with other arguments. " +
		"Generated from a Windows minion's `sys.doc` and `sys.state_doc` by `" + rewriting + "`.\n" +
		f.section(t, "Execution functions", "sys.doc") + f.section(t, "States", "sys.state_doc")
	if os.Getenv("SALT_RECORD") != "" {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(referencePath); string(got) != want {
		t.Errorf("%s is out of date; run: %s", referencePath, rewriting)
	}
}

func (f fleet) section(t *testing.T, title, function string) string {
	out, failure := f.Salt("-L", "win,linux1", "--out=json", "--static", "-t", "60", function)
	answer, _ := value.ParseJSON([]byte(out))
	docs, _ := answer.(*value.Dict)
	if docs.Dict("win").Len() == 0 || docs.Dict("linux1").Len() == 0 {
		t.Fatalf("%s: %v: %.300s", function, failure, out)
	}
	text := "\n## " + title + "\n"
	for name, doc := range docs.Dict("win").All() {
		if doc != docs.Dict("linux1").Get(name) {
			text += "\n### " + value.Str(name) + "\n" + strings.ReplaceAll(value.Str(doc), "\r", "")
		}
	}
	return text
}
