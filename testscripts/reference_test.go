package testscripts

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"salt/modes/master"
	"salt/modes/minion"
	"salt/state/function"
	"salt/state/modules/sys"
	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

var update = flag.Bool("update", false, "rewrite the reference pages in docs/ from the declarations")

func entry(d *function.Declaration) string {
	text := fmt.Sprintf("\n### %s\n\n%s\n", d.Name, d.Doc)
	var rows, unsupported []string
	for _, p := range d.Signature().Params {
		if p.Unsupported {
			unsupported = append(unsupported, "`"+p.Name+"`")
			continue
		}
		row := "- `" + strings.Join(append([]string{p.Name}, p.Aliases...), "` or `") + "`"
		if p.Required {
			row += " (required)"
		} else if p.Default != "" {
			row += " (default `" + p.Default + "`)"
		}
		rows = append(rows, strings.TrimSuffix(row+": "+p.Doc, ": ")+"\n")
	}
	if len(unsupported) > 0 {
		rows = append(rows, "- Refused as unsupported: "+strings.Join(unsupported, ", ")+"\n")
	}
	if len(rows) > 0 {
		text += "\n" + strings.Join(rows, "")
	}
	return text
}

func stateExamples(t *testing.T) []txtar.File {
	archive, err := txtar.ParseFile("reference/examples.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func TestTheReferencesExamplesAreSound(t *testing.T) {
	tree := t.TempDir()
	for _, name := range []string{"setup.sh", "deploy.pub", "www/index.html"} {
		rig.Write(t, filepath.Join(tree, name), "")
	}
	for _, example := range stateExamples(t) {
		if !strings.Contains(string(example.Data), example.Name) {
			t.Errorf("the example of %s does not use it", example.Name)
		}
		rig.Write(t, filepath.Join(tree, strings.ReplaceAll(example.Name, ".", "-")+".sls"), string(example.Data))
	}
	out, err := exec.Command(conformance.Binary(t), "check", tree).CombinedOutput()
	if want := fmt.Sprintf("0 faults in %d SLS files\n", len(stateExamples(t))); err != nil || string(out) != want {
		t.Fatalf("%v\n%s", err, out)
	}
}

func page(t *testing.T, title string, catalog sys.Catalog, examples ...txtar.File) string {
	text := "# " + title + "\n\nGenerated from the declarations by `go test ./testscripts -run Reference -update`. " +
		"Arguments are in their positional order; `*` takes further arguments and `**` further keywords.\n"
	previous := ""
	for _, name := range catalog.Names {
		if module, _, _ := strings.Cut(name, "."); module != previous {
			text, previous = text+"\n## "+module+"\n", module
		}
		if catalog.Find(name).Doc == "" {
			t.Errorf("%s has no documentation", name)
		}
		text += entry(catalog.Find(name))
		if i := slices.IndexFunc(examples, func(example txtar.File) bool { return example.Name == name }); i >= 0 {
			text += "\n```yaml\n" + string(examples[i].Data) + "```\n"
		}
	}
	return text
}

func TestReferenceIsCurrent(t *testing.T) {
	onMaster := master.Declarations()
	minions := function.NewRegistry(minion.Declarations()...)
	for name, want := range map[string]string{
		"functions": page(t, "Execution functions", sys.Functions(minions)),
		"states":    page(t, "States", sys.States(minions.With(onMaster.Orchestration...)), stateExamples(t)...),
		"runners":   page(t, "Runners", sys.Functions(function.NewRegistry(onMaster.Runners...))),
		"wheel":     page(t, "Wheel functions", sys.Functions(function.NewRegistry(onMaster.Wheel...))),
	} {
		path := "../docs/reference/" + name + ".md"
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date; run: go test ./testscripts -run Reference -update", path)
		}
	}
}
