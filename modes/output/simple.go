package output

import (
	"slices"
	"strings"

	"salt/state/value"
	"salt/state/yaml"
)

func jsonText(data value.Value, o Options) (string, error) {
	style := value.JSONStyle{Multiline: !o.oneLine(), Indent: spaces(o.indentOr(4)), Ending: "\n"}
	style.SortKeys = o.Indent == nil && o.Settings.Get("output_indent") == "pretty"
	text, err := value.JSON(data, style)
	if o.Terminal && o.harmless(text) != text {
		// JSON lets DEL and the C1 controls through; escaping keeps the data the same.
		style.ASCII = true
		return value.JSON(data, style)
	}
	return text, err
}

func yamlText(data value.Value, o Options) (string, error) {
	style := yaml.Style{SortKeys: true, Indent: o.indentOr(2)}
	if o.oneLine() {
		style.Layout = yaml.Flow
	}
	return yaml.Dump(data, style)
}

func txt(data value.Value) string {
	returns, ok := data.(*value.Dict)
	if !ok {
		if text, ok := asText(data); ok {
			return text
		}
		return value.Pretty(data, 1)
	}
	var out strings.Builder
	for id, returned := range returns.All() {
		text, isText := asText(returned)
		lines := slices.Collect(value.Lines(text, false))
		if !isText {
			lines = []string{value.Str(returned)}
		}
		for _, line := range lines {
			out.WriteString(value.Str(id) + ": " + line + "\n")
		}
	}
	return out.String()
}

func bareValues(data value.Value) string {
	returns, ok := data.(*value.Dict)
	if !ok {
		returns = value.NewDict("", data)
	}
	var lines []string
	for _, returned := range returns.All() {
		items, isList := value.Items(returned)
		if !isList {
			items = []value.Value{returned}
		}
		lines = append(lines, value.Texts(items)...)
	}
	return strings.Join(lines, "\n")
}

// keys prints salt-key's lists of ids, or its dicts of fingerprints.
func keys(data value.Value, o Options) string {
	groups, ok := data.(*value.Dict)
	if !ok {
		return nested(data, 0, o)
	}
	type style struct {
		title         string
		heading, body color
	}
	styles := map[value.Value]style{
		"local":            {"Local Keys:", lightMagenta, magenta},
		"minions":          {"Accepted Keys:", lightGreen, green},
		"minions_denied":   {"Denied Keys:", lightMagenta, magenta},
		"minions_pre":      {"Unaccepted Keys:", lightRed, red},
		"minions_rejected": {"Rejected Keys:", lightBlue, blue},
	}
	var lines []string
	for _, group := range groups.SortedKeys() {
		s, known := styles[value.Str(group)]
		if !known {
			return nested(data, 0, o)
		}
		lines = append(lines, o.paint(s.heading, s.title))
		details, detailed := groups.Get(group).(*value.Dict)
		if !detailed {
			details = value.NewDict()
			for _, id := range value.Listify(groups.Get(group)) {
				details.Set(value.Str(id), nil)
			}
		}
		for _, id := range details.SortedKeys() {
			line := value.Str(id)
			if detailed {
				line += ":  " + value.Str(details.Get(id))
			}
			lines = append(lines, o.paint(s.body, o.stripped(line)))
		}
	}
	return strings.Join(lines, "\n")
}
