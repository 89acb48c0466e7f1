// Package output turns returned data into the text that Salt's outputters print.
//
// It does no I/O and never changes the data. With Options.Terminal set, nothing
// that a minion returned can move the cursor or otherwise drive the terminal.
package output

import (
	"fmt"
	"strings"
	"unicode"

	"salt/state/source"
	"salt/state/value"
)

// Options are the flags and settings that shape output.
type Options struct {
	Color bool
	// Indent is --out-indent; a negative one asks for one line.
	Indent *int
	// Terminal neutralises control sequences in the data.
	Terminal     bool
	StateOutput  string
	StateVerbose bool
	// Settings is the config, for the other state_output_* keys. It may be nil.
	Settings *value.Dict
	// Keywords are the job's keyword arguments: state_output "filter" reads terse= and exclude=. It may be nil.
	Keywords *value.Dict
	// Failed colours the keys of nested output red.
	Failed bool
}

// Names lists the outputters.
func Names() []string {
	return []string{
		"highstate", "json", "key", "nested", "newline_values_only", "pprint", "profile", "quiet", "raw", "table", "txt", "yaml",
	}
}

// Format prints data with the named outputter. The text ends in a newline unless it is empty.
func Format(name string, data value.Value, o Options) (string, error) {
	if err := value.CheckSize(data); err != nil && name != "quiet" {
		return "", fmt.Errorf("the output cannot be printed: %w", err)
	}
	text, err := format(name, data, o)
	end := len(strings.TrimRightFunc(text, unicode.IsSpace))
	if err != nil || end == 0 {
		return "", err
	}
	if strings.HasPrefix(text[end:], "\n") {
		return text[:end+1], nil // without a copy
	}
	return text[:end] + "\n", nil
}

func format(name string, data value.Value, o Options) (string, error) {
	switch name {
	case "nested", "":
		return nested(data, 0, o), nil
	case "highstate":
		return highstate(data, o), nil
	case "json":
		return jsonText(data, o)
	case "yaml":
		return yamlText(data, o)
	case "txt":
		return o.harmless(txt(data)), nil
	case "raw":
		return o.harmless(value.Str(data)), nil
	case "pprint":
		return value.Pretty(data, o.indentOr(1)), nil
	case "table":
		return tableText(data, o)
	case "profile":
		return profile(data, o)
	case "key":
		return keys(data, o), nil
	case "newline_values_only":
		return o.harmless(bareValues(data)), nil
	case "quiet":
		return "", nil
	}
	return "", fmt.Errorf("there is no outputter '%s'; choose one of %s.%s",
		name, strings.Join(Names(), ", "), source.Suggestion(name, Names()))
}

func (o Options) indentOr(fallback int) int {
	if o.Indent == nil || *o.Indent < 0 {
		return fallback
	}
	return min(*o.Indent, 80)
}

func (o Options) oneLine() bool { return o.Indent != nil && *o.Indent < 0 }

// enabled reads a boolean setting.
func (o Options) enabled(key string, fallback bool) bool {
	if v, ok := o.Settings.Lookup(key); ok {
		return value.Truthy(v)
	}
	return fallback
}
