// Package serial is Salt's serializers: YAML, JSON, TOML and configparser's INI.
// Each writes what its Python library would, and refuses an option that it does not act on.
package serial

import (
	"cmp"
	"fmt"
	"strings"

	"salt/state/bind"
	"salt/state/value"
	"salt/state/yaml"
)

// Format is one serializer.
type Format struct {
	Name string
	// Dump takes the Python library's keyword arguments, which may be nil.
	Dump func(data value.Value, options *value.Dict) (string, error)
	Load func(text string) (value.Value, error)
}

// Named returns the serializer of that name.
func Named(name string) (Format, error) {
	switch name = strings.ToLower(name); name {
	case "yaml":
		return Format{name, dumpYAML, yaml.Load}, nil
	case "json":
		return Format{name, dumpJSON, func(text string) (value.Value, error) { return value.ParseJSON([]byte(text)) }}, nil
	case "toml":
		return Format{name, dumpTOML, loadTOML}, nil
	case "configparser":
		return Format{name, dumpINI, loadINI}, nil
	}
	return Format{}, fmt.Errorf("The %s serializer could not be found. Use yaml, json, toml or configparser.", name)
}

func dumpYAML(data value.Value, options *value.Dict) (string, error) {
	var o struct {
		Flow     value.Value `arg:"default_flow_style"`
		Quote    string      `arg:"default_style"`
		Unicode  bool        `arg:"allow_unicode"`
		SortKeys bool        `arg:"sort_keys" default:"true"`
		Indent   int         `arg:"indent"`
		Width    int         `arg:"width"`
		Start    bool        `arg:"explicit_start"`
		End      bool        `arg:"explicit_end"`
	}
	if err := bind.Arguments(&o, nil, options); err != nil {
		return "", err
	}
	if err := value.CheckSize(data); err != nil {
		return "", err
	}
	style := yaml.Style{SortKeys: o.SortKeys, Indent: o.Indent, Width: o.Width, ASCII: !o.Unicode, ExplicitStart: o.Start, ExplicitEnd: o.End, Quote: (o.Quote + "\x00")[0]}
	style.Layout = yaml.LayoutOf(o.Flow)
	text, err := yaml.Dump(Plain(data), style)
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n...\n"), "\n"), err
}

// Plain copies data with TOML's dates as text, and without the marks that keep an SLS file's dicts from being sorted.
func Plain(data value.Value) value.Value { return plain(data, 0) }

func plain(data value.Value, depth int) value.Value {
	if date, ok := data.(tomlDate); ok {
		return string(date)
	} else if depth > value.MaxDepth {
		return data
	}
	if d, ok := data.(*value.Dict); ok {
		copied := value.NewDict()
		for key, v := range d.All() {
			copied.Set(key, plain(v, depth+1))
		}
		return copied
	}
	if items, ok := value.Items(data); ok {
		copied := value.NewList()
		for _, item := range items {
			copied.Append(plain(item, depth+1))
		}
		return copied
	}
	return data
}

func dumpJSON(data value.Value, options *value.Dict) (string, error) {
	var o struct {
		Indent     value.Value `arg:"indent"`
		Separators []string    `arg:"separators"`
		SortKeys   bool        `arg:"sort_keys"`
		ASCII      bool        `arg:"ensure_ascii"`
	}
	if err := bind.Arguments(&o, nil, options); err != nil {
		return "", err
	}
	style := value.JSONStyle{Multiline: o.Indent != nil, Indent: value.Str(o.Indent), SortKeys: o.SortKeys, ASCII: o.ASCII}
	if spaces, ok := o.Indent.(int); ok {
		style.Indent = strings.Repeat(" ", min(max(spaces, 0), 64))
	}
	if len(o.Separators) == 2 {
		style.ItemSeparator, style.KeySeparator = o.Separators[0], o.Separators[1]
	}
	return value.JSON(data, style)
}

// table returns data as the dict that a format without options needs.
func table(format string, data value.Value, options *value.Dict) (*value.Dict, error) {
	d, ok := data.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("%s can only serialize dictionaries, not %s", format, value.TypeName(data))
	}
	return d, cmp.Or(value.CheckSize(d), bind.Arguments(&struct{}{}, nil, options))
}
