package filters

import (
	"errors"
	"fmt"
	"strings"

	"salt/state/jinja"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

func serialFilters() table {
	return table{
		"yaml": func(c *jinja.Call) value.Value { return dumpYAML(c, c.Arg("value"), true) },
		"dict_to_sls_yaml_params": func(c *jinja.Call) value.Value {
			params := value.NewList()
			for key, v := range c.Dict("value").All() {
				params.Append(value.NewDict(key, v))
			}
			return dumpYAML(c, params, false)
		},
		"yaml_encode": func(c *jinja.Call) value.Value { return checked[string](c)(yaml.Scalar(c.Defined("data"))) },
		"yaml_dquote": func(c *jinja.Call) value.Value { return yaml.DoubleQuoted(c.Str("text")) },
		"yaml_squote": func(c *jinja.Call) value.Value { return yaml.SingleQuoted(c.Str("text")) },
		"json":        sortedJSON,
		"tojson":      htmlSafeJSON,
		"python":      func(c *jinja.Call) value.Value { return c.Safe(value.Pretty(c.Arg("value"), 1)) },
		"xml":         dumpXML,
		"load_yaml":   loadYAML,
		"load_json":   loadJSON,
		"load_text":   func(c *jinja.Call) value.Value { return jinja.Plain(c.Arg("value")) },
	}
}

func dumpYAML(c *jinja.Call, v value.Value, flow bool) value.Value {
	style := yaml.Style{SortKeys: true, Layout: yaml.LayoutOf(c.Optional("flow_style", flow))}
	return c.Safe(strings.TrimSpace(checked[string](c)(yaml.Dump(jinja.Plain(v), style))))
}

func indented(c *jinja.Call, style value.JSONStyle) value.JSONStyle {
	switch indent := c.Optional("indent", nil).(type) {
	case nil:
	case string:
		style.Multiline, style.Indent = true, indent
	default:
		style.Multiline, style.Indent = true, jinja.Str(jinja.Arithmetic("*", " ", indent))
	}
	return style
}

func sortedJSON(c *jinja.Call) value.Value {
	v := jinja.Plain(c.Defined("value"))
	style := indented(c, value.JSONStyle{SortKeys: c.Flag("sort_keys", true)})
	return c.Safe(checked[string](c)(value.JSON(v, style)))
}

var htmlInJSON = []string{"<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`}

func htmlSafeJSON(c *jinja.Call) value.Value {
	v, style := jinja.Plain(c.Defined("val")), indented(c, value.JSONStyle{})
	style.SortKeys, style.ASCII = jinja.Truthy(c.Keyword("sort_keys", false)), jinja.Truthy(c.Keyword("ensure_ascii", true))
	if separators := value.Texts(value.Listify(c.Keyword("separators", nil))); len(separators) == 2 {
		style.ItemSeparator, style.KeySeparator = separators[0], separators[1]
	}
	text := checked[string](c)(value.JSON(v, style))
	for i := 0; i < len(htmlInJSON); i += 2 {
		c.CheckText(len(text) + 5*strings.Count(text, htmlInJSON[i]))
		text = strings.ReplaceAll(text, htmlInJSON[i], htmlInJSON[i+1])
	}
	return c.Safe(text)
}

// DataError is a fault in YAML or JSON that a template wrote.
type DataError struct {
	Message  string
	Rendered string // the line at fault, as it was rendered
}

func (e *DataError) Error() string { return e.Message }

// Explain rewords a *yaml.Error or *value.JSONError in rendered text, and returns the line of that text which is at fault.
func Explain(err error, text *jinja.Output) (*DataError, int) {
	explained, line := &DataError{Message: err.Error()}, 0
	if fault, ok := errors.AsType[*value.JSONError](err); ok {
		explained.Message, line = "invalid JSON: "+fault.Err.Error(), fault.Line
	} else if fault, ok := errors.AsType[*yaml.Error](err); ok {
		explained.Message, line = "invalid YAML: "+fault.Problem, fault.Line
		if place, known := text.Place(fault.RelatedLine); known {
			explained.Message += fmt.Sprintf(" (%s %s)", fault.Related, place.Position())
		} else if fault.RelatedLine > 0 {
			explained.Message += fmt.Sprintf(" (%s line %d)", fault.Related, fault.RelatedLine)
		}
	}
	explained.Rendered = source.Line(text.Text, line)
	return explained, line
}

func load(c *jinja.Call, parse func(string) (value.Value, error)) value.Value {
	subject := c.Defined("value")
	if _, isText := jinja.Plain(subject).(string); !isText {
		subject = textOf(c, subject)
	}
	text := c.Origin(subject)
	v, err := parse(text.Text)
	if err != nil {
		explained, line := Explain(err, text)
		if place, known := text.Place(line); known {
			c.Fail(&jinja.Error{Place: place, Err: explained})
		}
		c.Fail(explained)
	}
	return v
}

func textOf(c *jinja.Call, v value.Value) string {
	data, ok := v.(value.Bytes)
	if !ok {
		c.Mismatch("value", "a string", v)
	}
	return string(data)
}

func loadYAML(c *jinja.Call) value.Value { return load(c, yaml.Load) }

func loadJSON(c *jinja.Call) value.Value {
	return load(c, func(text string) (value.Value, error) { return value.ParseJSON([]byte(text)) })
}

// xmlWriter lays data out as Salt's xml filter does: scalars of a dict are attributes, and its lists and dicts are children.
type xmlWriter struct {
	strings.Builder
	call *jinja.Call
}

func dumpXML(c *jinja.Call) value.Value {
	root, w := c.Dict("value"), xmlWriter{call: c}
	if root.Len() == 0 {
		c.Failf("needs a dict with the root element")
	}
	w.WriteString("<?xml version=\"1.0\" ?>\n")
	tag, content := root.At(root.Len() - 1)
	w.element(value.Str(tag), content, 0)
	return c.Safe(w.String())
}

func xmlText(v value.Value) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace(jinja.Str(v))
}

func (w *xmlWriter) element(tag string, content value.Value, depth int) {
	if w.call.CheckText(w.Len()); depth > value.MaxDepth {
		w.call.Check(value.ErrTooDeep)
	}
	margin := strings.Repeat(" ", depth)
	if items, ok := value.Items(content); ok {
		for _, item := range items {
			if _, nested := value.Items(item); nested {
				w.call.Failf("cannot write a list inside a list")
			}
			w.element(tag, item, depth)
		}
		return
	}
	d, ok := content.(*value.Dict)
	if !ok {
		fmt.Fprintf(w, "%s<%s>%s</%[2]s>\n", margin, tag, xmlText(content))
		return
	}
	w.WriteString(margin + "<" + tag)
	children := value.NewDict()
	for key, v := range d.All() {
		switch v.(type) {
		case *value.Dict, *value.List:
			children.Set(key, v)
		default:
			fmt.Fprintf(w, ` %s="%s"`, value.Str(key), xmlText(v))
		}
	}
	if children.Len() == 0 {
		w.WriteString("/>\n")
		return
	}
	w.WriteString(">\n")
	for key, v := range children.All() {
		w.element(value.Str(key), v, depth+1)
	}
	w.WriteString(margin + "</" + tag + ">\n")
}
