package testscripts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"salt/testscripts/conformance"
)

// example is the command with which a case takes its input from the manual.
const example = `-- tmp/example --
# Usage: sh example PAGE TEXT, to print the page's first code block that holds the text.
awk -v text="$2" '/^ *` + "```" + `/ { if (inside && index(block, text)) { printf "%s", block; found = 1; exit }; inside = !inside; block = ""; next }
  { block = block $0 "\n" } END { exit !found }' "/docs/$1.md" || { echo "$1.md has no example with: $2" >&2; exit 1; }
`

// TestManual runs the manual's examples as they are written, so that a page and the product cannot drift apart.
func TestManual(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	files := example
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range pages {
		files += "-- docs/" + filepath.Base(page) + " --\n" + read(page) + "\n"
	}
	cases, _ := filepath.Glob("manual/*.txtar")
	for _, path := range cases {
		text := read(path) + files
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			conformance.Play(t, text)
		})
	}
}
