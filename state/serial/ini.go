package serial

import (
	"fmt"
	"strings"

	"salt/state/value"
)

func dumpINI(data value.Value, options *value.Dict) (string, error) {
	sections, err := table("configparser", data, options)
	var out strings.Builder
	for name, body := range sections.All() {
		section, ok := body.(*value.Dict)
		if !ok {
			return "", fmt.Errorf("section '%s' must be a dictionary", value.Str(name))
		}
		out.WriteString("[" + value.Str(name) + "]\n")
		for key, v := range section.All() {
			out.WriteString(strings.ToLower(value.Str(key)) + " = " + strings.ReplaceAll(value.Str(v), "\n", "\n\t") + "\n")
		}
		out.WriteString("\n")
	}
	return out.String(), err
}

func loadINI(text string) (value.Value, error) {
	sections, key := value.NewDict(), ""
	var section *value.Dict
	for number, line := range strings.Split(text, "\n") {
		trimmed := strings.TrimSpace(line)
		split := strings.IndexAny(trimmed, "=:")
		switch {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case key != "" && (line[0] == ' ' || line[0] == '\t'):
			section.Set(key, section.Text(key)+"\n"+trimmed)
		case trimmed[0] == '[' && strings.HasSuffix(trimmed, "]"):
			name := trimmed[1 : len(trimmed)-1]
			section, key = sections.Dict(name).Copy(), ""
			sections.Set(name, section)
		case section == nil || split <= 0:
			return nil, fmt.Errorf("line %d is neither a [section] nor a key = value within one", number+1)
		default:
			key = strings.ToLower(strings.TrimSpace(trimmed[:split]))
			section.Set(key, strings.TrimSpace(trimmed[split+1:]))
		}
	}
	return sections, nil
}
