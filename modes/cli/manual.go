package cli

import (
	"fmt"
	"slices"
	"strings"

	"salt/modes/install"
	"salt/state/version"
)

// manuals returns each tool's man page, made from its flags.
func manuals() map[string]string {
	pages := map[string]string{}
	for _, tool := range install.Tools() {
		name, m, _ := choose(tool, nil)
		pages[tool] = m.command().manual(name, m)
	}
	return pages
}

func (c command) manual(name string, m mode) string {
	var page strings.Builder
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`)
	// \& keeps a line that starts with a dot from being read as a request.
	add := func(request, text string) { fmt.Fprintf(&page, "%s\n\\&%s\n", request, escape.Replace(text)) }
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"salt %s\"\n.SH NAME\n%s \\- %s\n", strings.ToUpper(name), version.Own, name, m.summary)
	add(".SH SYNOPSIS", c.usage(name))
	if m.word == "" {
		add(".SH MODES", `Each runs as "salt MODE", or through a symlink named salt-MODE.`)
		for _, other := range modes() {
			add(".TP\n.B "+other.word, other.summary)
		}
	}
	page.WriteString(".SH OPTIONS\n")
	for _, flag := range c.allFlags() {
		if names, usage, _ := strings.Cut(flag.String(), "\t"); usage != "" {
			add(".TP\n\\fB"+escape.Replace(names)+"\\fR", usage)
		}
	}
	others := slices.DeleteFunc(install.Tools(), func(tool string) bool { return tool == name })
	add(".SH SEE ALSO", strings.Join(others, "(1), ")+"(1)")
	return page.String()
}
