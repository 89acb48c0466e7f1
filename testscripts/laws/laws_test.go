// Package laws tests what holds for every state: a dry run changes nothing, it
// predicts the real run, and a second run changes nothing.
//
// Each file of tables/ is a conformance case for one subject. Its steps prepare a
// throwaway machine. Each state of its srv/salt/laws.sls, which is plain YAML, is a
// row; rows run in order, and each must have work to do. An ID may start with a word
// that says otherwise:
//
//	always   it acts on every run, so only the laws of the dry run apply
//	holds    it has nothing to do
//	refused  it fails, in the dry run too, and changes nothing
//
// If the table has a script run/observe, its output counts as part of the machine.
package laws

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"salt/state/function"
	"salt/state/modules"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
	"salt/state/yaml"
	"salt/testscripts/conformance"
)

func TestMain(m *testing.M) { conformance.Main(m) }

type row struct{ id, state string }

type table struct {
	name    string
	archive *txtar.Archive
	rows    []row
}

func tables(t *testing.T) (all []table) {
	paths, _ := filepath.Glob("tables/*.txtar")
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		one := table{name: strings.TrimSuffix(filepath.Base(path), ".txtar"), archive: archive}
		for _, file := range archive.Files {
			if file.Name == "srv/salt/laws.sls" {
				one.rows = rowsOf(t, path, string(file.Data))
			}
		}
		if len(one.rows) == 0 {
			t.Fatal(path, "has no rows in srv/salt/laws.sls")
		}
		all = append(all, one)
	}
	return all
}

func rowsOf(t *testing.T, path, text string) (rows []row) {
	loaded, err := yaml.Load(text)
	if err != nil {
		t.Fatal(path, err)
	}
	states, _ := loaded.(*value.Dict)
	for id, state := range states.All() {
		if declaration, ok := state.(*value.Dict); ok {
			state, _ = declaration.At(0)
		}
		rows = append(rows, row{value.Str(id), value.Str(state)})
	}
	return rows
}

// runScript applies one row and prints its result, and on standard error how the machine changed.
const runScript = `look() {
	find /etc /srv /home /mnt /tmp/* /tmp/.[!.]* /var/spool /var/lib/dpkg/status -printf '%p %y %m %U:%G %s %i %T@ %C@ %l\n' 2>/dev/null | sort
	cut -d' ' -f5- /proc/self/mountinfo
	[ ! -e /run/observe ] || sh /run/observe 2>&1
}
[ -e /run/seen ] || look > /run/seen
salt-call -l quiet --out=json state.sls_id "$1" laws test="$2" 2>&1
look > /run/now; diff /run/seen /run/now >&2; mv /run/now /run/seen
`

// passes are the runs of each row; true is a dry run.
func passes() []bool { return []bool{true, false, true, false} }

type outcome struct {
	Result  *bool
	Changes map[string]json.RawMessage

	altered, printed string
}

func (o outcome) verdict() string {
	if o.Result == nil {
		return "None"
	}
	return fmt.Sprint(*o.Result)
}

func outcomeOf(t *testing.T, id string, step conformance.Result) outcome {
	var printed struct{ Local map[string]outcome }
	if err := json.Unmarshal([]byte(step.Stdout), &printed); err != nil || step.Error != "" {
		t.Fatalf("%s%s", step.Error, step.Stdout)
	}
	for key, o := range printed.Local {
		if strings.Contains(key, "_|-"+id+"_|-") {
			o.altered, o.printed = step.Stderr, step.Stdout
			return o
		}
	}
	t.Fatal("the row did not run:", step.Stdout)
	return outcome{}
}

func (r row) judge(t *testing.T, steps []conformance.Result) {
	dry, first := outcomeOf(t, r.id, steps[0]), outcomeOf(t, r.id, steps[1])
	dryAgain, second := outcomeOf(t, r.id, steps[2]), outcomeOf(t, r.id, steps[3])
	expect := func(holds bool, law string, evidence ...string) {
		t.Helper()
		if !holds {
			t.Errorf("%s: %s\n%s", r.state, law, strings.Join(evidence, "\n"))
		}
	}
	idle := func(o outcome, verdict string) bool {
		return o.verdict() == verdict && len(o.Changes) == 0 && o.altered == ""
	}
	expect(dry.altered+dryAgain.altered == "", "a dry run must change nothing", dry.altered, dryAgain.altered)
	switch kind, _, _ := strings.Cut(r.id, " "); kind {
	case "refused":
		expect(idle(dry, "false") && idle(first, "false"), "both runs must fail and change nothing", dry.printed, first.printed, first.altered)
	case "holds":
		expect(idle(dry, "true") && idle(first, "true"), "both runs must succeed and change nothing", dry.printed, first.printed, first.altered)
	case "always":
		expect(dry.verdict() == "None" && dryAgain.verdict() == "None", "a dry run must say that it would act", dry.printed, dryAgain.printed)
		expect(first.verdict() == "true" && second.verdict() == "true", "a real run must succeed", first.printed, second.printed)
	default:
		expect(dry.verdict() == "None", "the dry run must predict a change", dry.printed)
		expect(first.verdict() == "true" && len(first.Changes) > 0, "the real run must succeed and report its change", first.printed)
		expect(idle(dryAgain, "true"), "a later dry run must predict no change", dryAgain.printed)
		expect(idle(second, "true"), "a second run must change nothing", second.printed, second.altered)
	}
}

func TestLaws(t *testing.T) {
	for _, table := range tables(t) {
		t.Run(table.name, func(t *testing.T) {
			t.Parallel()
			table.archive.Comment = slices.Clone(table.archive.Comment) // it shares its array with the files
			for _, r := range table.rows {
				for _, dry := range passes() {
					table.archive.Comment = fmt.Appendf(table.archive.Comment, "$ bash /run/law %s %s\n", proc.Quote(r.id), value.Str(dry))
				}
			}
			table.archive.Files = append(table.archive.Files, txtar.File{Name: "run/law", Data: []byte(runScript)})
			results := conformance.Run(t, string(txtar.Format(table.archive)))
			preparations := strings.Count(string(table.archive.Comment), "\n$ ") + strings.Count(string(table.archive.Comment), "\n@") - len(table.rows)*len(passes())
			for i, result := range results {
				if result.Error != "" || i < preparations && result.Status != 0 {
					t.Fatalf("step %d failed: %+v", i+1, result)
				}
			}
			for i, r := range table.rows {
				t.Run(r.id, func(t *testing.T) { r.judge(t, results[preparations+i*len(passes()):]) })
			}
		})
	}
}

func TestEveryStateHasARowOrAnExemption(t *testing.T) {
	text, err := os.ReadFile("exempt.txt")
	if err != nil {
		t.Fatal(err)
	}
	var covered []string
	for line := range strings.Lines(string(text)) {
		if globs, reason, _ := strings.Cut(line, ":"); !strings.HasPrefix(line, "#") && strings.TrimSpace(reason) != "" {
			covered = append(covered, strings.Fields(globs)...)
		}
	}
	for _, table := range tables(t) {
		for _, r := range table.rows {
			if !strings.HasPrefix(r.id, "refused ") {
				covered = append(covered, r.state)
			}
		}
	}
	for _, state := range function.NewRegistry(modules.All()...).StateNames() {
		if !slices.ContainsFunc(covered, func(glob string) bool { return regex.Glob(glob, state) }) {
			t.Errorf("%s has no row in tables/ and no line in exempt.txt", state)
		}
	}
}
