package serial

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"salt/state/value"
)

// tomlDate is a date or time that was read from TOML, and is written back as it was.
type tomlDate string

func (d tomlDate) String() string { return string(d) }

type tomlTable struct {
	name string
	body *value.Dict
}

func dumpTOML(data value.Value, options *value.Dict) (string, error) {
	top, err := table("toml", data, options)
	if err != nil {
		return "", err
	}
	if _, err := value.JSON(top, value.JSONStyle{}); err == value.ErrTooDeep { //nolint:errorlint // it is never wrapped
		return "", err
	}
	var out strings.Builder
	writeTables(&out, writeBody(&out, "", top))
	return out.String(), nil
}

// writeTables goes level by level, as Python's toml does.
func writeTables(out *strings.Builder, tables []tomlTable) {
	for i := 0; i < len(tables); i++ {
		var body strings.Builder
		inner := writeBody(&body, tables[i].name+".", tables[i].body)
		if body.Len() > 0 || len(inner) == 0 {
			if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n\n") {
				out.WriteString("\n")
			}
			out.WriteString("[" + tables[i].name + "]\n" + body.String())
		}
		tables = append(tables, inner...)
	}
}

// writeBody writes a table's values and arrays of tables, and returns its sub-tables.
func writeBody(out *strings.Builder, prefix string, body *value.Dict) (inner []tomlTable) {
	var arrays strings.Builder
	for key, v := range body.All() {
		name := tomlKey(key)
		items, _ := value.Items(v)
		switch d, isTable := v.(*value.Dict); {
		case v == nil: // TOML has no null
		case isTable:
			inner = append(inner, tomlTable{prefix + name, d})
		case len(items) > 0 && !slices.ContainsFunc(items, func(item value.Value) bool { return value.TypeName(item) != "dict" }):
			for _, item := range items {
				arrays.WriteString("[[" + prefix + name + "]]\n")
				writeTables(&arrays, writeBody(&arrays, prefix+name+".", item.(*value.Dict)))
				if !strings.HasSuffix(arrays.String(), "\n\n") {
					arrays.WriteString("\n")
				}
			}
		default:
			out.WriteString(name + " = " + tomlValue(v) + "\n")
		}
	}
	out.WriteString(arrays.String())
	return inner
}

func tomlKey(key value.Value) string {
	text := value.Str(key)
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" {
		return text
	}
	return tomlValue(text)
}

func tomlValue(v value.Value) string {
	switch v := v.(type) {
	case bool:
		return fmt.Sprint(v)
	case nil:
		return `"None"`
	case string, value.Bytes:
		quoted, _ := value.JSON(v, value.JSONStyle{}) // text always encodes
		return strings.ReplaceAll(quoted, "\x7f", `\u007f`)
	case *value.Dict:
		var pairs []string
		for key, item := range v.All() {
			pairs = append(pairs, tomlKey(key)+" = "+tomlValue(item))
		}
		return "{ " + strings.Join(pairs, ", ") + " }"
	}
	items, isList := value.Items(v)
	if !isList {
		return value.Str(v)
	}
	var out strings.Builder
	for _, item := range items {
		out.WriteString(" " + tomlValue(item) + ",")
	}
	return "[" + out.String() + "]"
}

// loadTOML gives each table's keys in sorted order, since the parser does not keep the file's.
func loadTOML(text string) (value.Value, error) {
	var parsed map[string]any
	err := toml.Unmarshal([]byte(text), &parsed)
	return fromTOML(parsed), err
}

func fromTOML(parsed any) value.Value {
	switch parsed := parsed.(type) {
	case map[string]any:
		d := value.NewDict()
		for _, key := range slices.Sorted(maps.Keys(parsed)) {
			d.Set(key, fromTOML(parsed[key]))
		}
		return d
	case []any:
		list := value.NewList()
		for _, item := range parsed {
			list.Append(fromTOML(item))
		}
		return list
	case time.Time:
		return tomlDate(parsed.Format(time.RFC3339Nano))
	case fmt.Stringer:
		return tomlDate(parsed.String())
	}
	return value.From(parsed)
}
