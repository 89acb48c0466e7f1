package testscripts

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "salt/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	layers := []string{"state", "transport", "modes", "", "testscripts"}
	layer := func(path string) int { return slices.Index(layers, append(strings.Split(path, "/"), "")[1]) }
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		if layer(paths[0]) < 0 {
			t.Errorf("%s is outside the agreed top level", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "salt/") && layer(imported) > layer(paths[0]) {
				t.Errorf("%s imports %s", paths[0], imported)
			}
			// account comes before proc, which needs it.
			if imported == "os/exec" && paths[0] != "salt/state/account" && layer(paths[0]) < len(layers)-1 {
				t.Errorf("%s starts children itself; use state/proc", paths[0])
			}
		}
	}
}

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	out, err := exec.Command("go", "list", "salt/modes/...", "salt/state/...", "salt/transport/...").Output()
	page, unread := os.ReadFile("../docs/architecture.md")
	if err != nil || unread != nil {
		t.Fatal(err, unread)
	}
	for name := range strings.FieldsSeq(string(out)) {
		isModule := strings.HasPrefix(name, "salt/state/modules") && !strings.Contains(name, "/internal/")
		if !isModule && !strings.Contains(string(page), "`"+path.Base(name)+"`") {
			t.Errorf("docs/architecture.md does not name %s", name)
		}
	}
}

func TestItCompilesElsewhere(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("it builds everything four more times, so it runs only when CI is set")
	}
	for _, platform := range [][2]string{{"linux", "arm64"}, {"darwin", "arm64"}, {"freebsd", "amd64"}, {"windows", "amd64"}} {
		build := exec.Command("go", "build", "-trimpath", "-tags", "urfave_cli_no_docs", "-o", os.DevNull, "salt")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform[0], "GOARCH="+platform[1])
		if out, err := build.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%s", platform, err, out)
		}
	}
}
