package filters

import (
	"math"
	"math/big"
	"path"
	"slices"
	"strings"
	"unicode"

	"salt/state/jinja"
	"salt/state/proc"
	"salt/state/value"
)

func textFilters() table {
	return table{
		"skip":  func(c *jinja.Call) value.Value { c.Arg("data"); return "" },
		"quote": quote,
		"to_bytes": func(c *jinja.Call) value.Value {
			v := c.Defined("s")
			if encoded, ok := c.CallMethod(v, "encode", c.Rest(), c.Keywords()); ok {
				return encoded
			}
			return value.Bytes(textOf(c, v))
		},
		"to_bool":    toBool,
		"to_num":     numberFilter,
		"str_to_num": numberFilter,
		"is_hex": func(c *jinja.Call) value.Value {
			text, _ := c.Arg("value").(string)
			_, ok := jinja.ParseInt(text, 16)
			return ok
		},
		"contains_whitespace": func(c *jinja.Call) value.Value { return strings.ContainsFunc(c.Text("text"), unicode.IsSpace) },
		"human_to_bytes":      humanToBytes,
		"to_snake_case":       snakeCase,
		"to_camelcase":        camelCase,
		"path_join":           joinPath,
		"strftime":            formatDate,
		"date_format":         formatDate,
	}
}

func quote(c *jinja.Call) value.Value {
	v := c.Arg("txt")
	if !jinja.Truthy(v) {
		return "''"
	}
	return proc.Quote(jinja.Str(v))
}

func toBool(c *jinja.Call) value.Value {
	switch v := c.Arg("val").(type) {
	case string:
		return slices.Contains([]string{"yes", "1", "true"}, strings.ToLower(v))
	case int:
		return v > 0
	case bool, *value.List, *value.Dict:
		return value.Truthy(v)
	}
	return false
}

func numberFilter(c *jinja.Call) value.Value {
	v := c.Defined("text")
	if f, ok := v.(float64); ok && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return wholePart(f)
	}
	return toNumber(jinja.Str(v))
}

func wholePart(f float64) value.Value {
	n, _ := big.NewFloat(f).Int(nil)
	return value.Integer(n)
}

func toNumber(text string) value.Value {
	if n, ok := jinja.ParseInt(text, 10); ok {
		return n
	}
	if f, ok := jinja.ParseFloat(text); ok {
		return f
	}
	return text
}

func humanToBytes(c *jinja.Call) value.Value {
	text, defaultUnit, metric := strings.TrimSpace(c.Str("size")), c.OptionalText("default_unit", "B"), c.Flag("handle_metric", false)
	unit := strings.TrimLeft(text, "0123456789.")
	amount := toNumber(text[:len(text)-len(unit)])
	if unit = strings.TrimSpace(unit); unit == "" {
		unit = defaultUnit
	}
	unit = strings.ToLower(unit)
	if _, isText := amount.(string); isText || unit == "" {
		return 0
	}
	power, suffix, base := strings.IndexByte("bkmgtpezy", unit[0]), unit[1:], 1024
	if power < 0 || suffix != "" && (power == 0 || suffix != "b" && suffix != "ib") {
		return 0
	} else if metric && suffix == "b" {
		base = 1000
	}
	size := jinja.Arithmetic("*", amount, jinja.Arithmetic("**", base, power))
	if f, ok := size.(float64); ok && !math.IsInf(f, 0) {
		return wholePart(f)
	}
	return size
}

func snakeCase(c *jinja.Call) value.Value {
	text := []rune(c.Text("camel_input"))
	var out strings.Builder
	for i, r := range text {
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(text[i-1]) || i+1 < len(text) && unicode.IsLower(text[i+1])) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

func camelCase(c *jinja.Call) value.Value {
	words, upper := strings.Split(c.Text("snake_input"), "_"), c.Flag("uppercamel", false)
	for i, word := range words {
		if i > 0 || upper {
			words[i] = jinja.Capitalize(word)
		}
	}
	return strings.Join(words, "")
}

func joinPath(c *jinja.Call) value.Value {
	c.Keyword("use_posixpath", nil) // slashes serve on every system
	var parts []string
	for _, part := range c.Rest() {
		parts = append(parts, path.Clean(jinja.Str(part)))
	}
	return path.Join(parts...)
}
