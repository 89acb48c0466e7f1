package sys

import (
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// docstring documents one function or state. Like Python's, it starts with a newline and is indented by four.
func docstring(d *function.Declaration) string {
	var out strings.Builder
	out.WriteString("\n" + indented(d.Doc, "    "))
	var unsupported []string
	for _, p := range d.Signature().Params {
		if p.Unsupported {
			unsupported = append(unsupported, p.Name)
		} else {
			out.WriteString("\n    " + heading(p) + "\n" + indented(p.Doc, "        "))
		}
	}
	if len(unsupported) > 0 {
		out.WriteString("\n    Not supported: " + strings.Join(unsupported, ", ") + ".\n")
	}
	return out.String()
}

func heading(p bind.Param) string {
	name := strings.Join(append([]string{p.Name}, p.Aliases...), ", ")
	switch {
	case p.Name == "*":
		return "*args"
	case p.Name == "**":
		return "**kwargs"
	case p.Required:
		return name + " (required)"
	case p.Default != "":
		return name + " : " + value.Repr(defaultOf(p))
	}
	return name
}

func indented(text, margin string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		out.WriteString(strings.TrimRight(margin+line, " \n") + "\n")
	}
	return out.String()
}

func defaultOf(p bind.Param) value.Value {
	if p.Default == "" {
		return nil
	}
	if parsed, err := value.ParseJSON([]byte(p.Default)); err == nil {
		return parsed
	}
	return p.Default
}

func argspec(d *function.Declaration) *value.Dict {
	spec := value.NewDict("args", nil, "defaults", nil, "varargs", nil, "kwargs", nil)
	var names []string
	var defaults value.Tuple
	for _, p := range d.Signature().Params {
		switch {
		case p.Name == "*":
			spec.Set("varargs", true)
		case p.Name == "**" || p.Keyword:
			spec.Set("kwargs", true)
		default:
			// The defaults belong to the last names, so none may be skipped once they begin.
			if names = append(names, p.Name); !p.Required || len(defaults) > 0 {
				defaults = append(defaults, defaultOf(p))
			}
		}
	}
	if len(names) > 0 {
		spec.Set("args", value.Strings(names))
	}
	if len(defaults) > 0 {
		spec.Set("defaults", defaults)
	}
	return spec
}
