package check

import (
	"path"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/render"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/value"
)

// checkTemplate checks the syntax of a state's Jinja sources. What else goes wrong in one depends on variables that only a run has.
func (c *checker) checkTemplate(chunk *sls.Chunk) {
	if chunk.Get("template") != "jinja" {
		return
	}
	for _, entry := range value.Listify(chunk.Get("source")) {
		file, saltenv, served := files.SplitURL(sourceURL(entry), chunk.Saltenv)
		if !served || c.templates[[2]string{saltenv, file}] {
			continue
		}
		c.templates[[2]string{saltenv, file}] = true
		text, err := c.env.Files.Read(c.ctx, saltenv, file)
		if err != nil {
			continue
		}
		if _, err := render.Text(c.ctx, c.env, "jinja", render.Request{Name: file, Path: file, Text: text, Saltenv: saltenv}); err != nil {
			if f := sls.RenderFault("", err); strings.HasPrefix(f.Summary, "Jinja syntax") {
				c.found(fault, saltenv, f.Position, "%s", f.Summary)
			}
		}
	}
}

// largestTemplate keeps scanCalls from reading archives and packages.
const largestTemplate = 1 << 20

// scanCalls finds the unsupported functions that a file calls in any branch, for a team that asks whether it can move.
func (c *checker) scanCalls(saltenv string, entry files.Entry) {
	if c.ConfigDir == "" || entry.Kind != files.File || entry.Size > largestTemplate || strings.HasPrefix(entry.Path, ".") ||
		slices.Contains([]string{".py", ".md", ".rst"}, path.Ext(entry.Path)) {
		return
	}
	// A file that cannot be read is reported if a state needs it.
	text, _ := c.env.Files.Read(c.ctx, saltenv, entry.Path)
	for i, line := range strings.Split(source.Decode(text), "\n") {
		for _, call := range strings.Split(strings.ReplaceAll(line, `"`, "'"), "salt['")[1:] {
			name, _, closed := strings.Cut(call, "']")
			if !closed || strings.ContainsAny(name, "' ") || strings.HasPrefix(strings.TrimSpace(line), "{#") {
				continue
			}
			at := source.Position{File: entry.Path, Line: i + 1}
			if c.reportBorrowed(name, false, saltenv, at) || c.env.Registry.HasFunction(name) {
				continue
			}
			if s, message := c.unknownFunction(name); s == unsupported {
				c.found(s, saltenv, at, "%s", message)
			}
		}
	}
}
