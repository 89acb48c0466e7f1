package apache

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type configArgs struct {
	Name   string        `arg:"name,required" doc:"The file."`
	Config []*value.Dict `arg:"config,required" doc:"The directives. A dict, or a list of dicts, with the key 'this' is a section."`
}

func (a configArgs) text() (string, error) {
	if err := value.CheckSize(value.From(a.Config)); err != nil {
		return "", err
	}
	var parts []string
	for _, entry := range a.Config {
		for name, content := range entry.All() {
			part, err := directive(value.Str(name), content, 0)
			if err != nil {
				return "", err
			}
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "\n"), nil
}

// directive spells a directive, a section, or a list of either.
func directive(name string, content value.Value, depth int) (string, error) {
	const deepest = 20
	if depth > deepest {
		return "", errors.New("the sections are nested too deep")
	}
	items, isList := value.Items(content)
	if section, isDict := content.(*value.Dict); isDict {
		if !section.Has("this") {
			return "", fmt.Errorf(`Apache section container "<%s>" expects attribute. Specify it using key "this".`, name)
		}
		items = []value.Value{section}
	} else if !isList {
		return name + " " + scalar(content), nil
	}
	var out strings.Builder
	write := func(name string, content value.Value) error {
		text, err := directive(name, content, depth+1)
		out.WriteString(text + "\n")
		return err
	}
	this, isSection := attribute(items)
	if isSection {
		out.WriteString("<" + name + " " + scalar(this) + ">\n")
	}
	for _, item := range items {
		pairs, _ := item.(*value.Dict)
		if !isSection {
			pairs = value.NewDict(name, item)
		}
		for key, inner := range pairs.All() {
			if key == "this" {
				continue
			}
			if err := write(value.Str(key), inner); err != nil {
				return "", err
			}
		}
	}
	if isSection {
		out.WriteString("</" + name + ">\n")
	}
	return out.String(), nil
}

// attribute returns what opens the section that items make. Several that each have one are sections of their own.
func attribute(items []value.Value) (this value.Value, isSection bool) {
	found := 0
	for _, item := range items {
		if pairs, _ := item.(*value.Dict); pairs.Has("this") {
			this, found = pairs.Get("this"), found+1
		}
	}
	return this, found == 1
}

// scalar undoes YAML's reading of On and Off.
func scalar(v value.Value) string {
	switch v {
	case true:
		return "On"
	case false:
		return "Off"
	}
	return value.Str(v)
}

func config(ctx context.Context, env *function.Env, a struct {
	configArgs
	Edit bool `arg:"edit" default:"true" doc:"Write the file."`
}) (string, error) {
	text, err := a.text()
	if err != nil || !a.Edit {
		return text, err
	}
	return text, localfs.Rewrite(ctx, env, a.Name, "# This file is managed by Salt.\n"+text)
}

func planConfig(_ context.Context, env *function.Env, a configArgs) (function.Plan, error) {
	text, err := a.text()
	if err != nil {
		return function.Plan{}, err
	}
	current, err := localfs.ReadText(a.Name)
	if err != nil && !localfs.Absent(err) {
		return function.Plan{}, err
	}
	if strings.TrimSpace(current) == strings.TrimSpace(text) {
		return function.Unchanged("Configuration is up to date."), nil
	}
	changes := value.NewDict("old", current, "new", text)
	return function.Pending("Configuration will update.", changes, func(ctx context.Context) (function.Outcome, error) {
		if err := localfs.Rewrite(ctx, env, a.Name, text+"\n"); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to create apache configuration: %w", err)
		}
		return function.Done("Successfully created configuration.", changes), nil
	}), nil
}
