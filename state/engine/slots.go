package engine

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"salt/state/function"
	"salt/state/value"
)

const slotPrefix = "__slot__:"

// isSlot reports whether v is filled in only when its state runs.
func isSlot(v value.Value) bool {
	text, ok := v.(string)
	return ok && strings.HasPrefix(text, slotPrefix)
}

// fillSlots replaces the slots among the arguments, and where Salt also looks:
// in an argument's items or values, and in the values of its items.
func fillSlots(ctx context.Context, env *function.Env, arguments *value.Dict) error {
	var failure error
	fill := func(v value.Value) value.Value {
		if isSlot(v) && failure == nil {
			v, failure = evaluateSlot(ctx, env, v.(string))
		}
		return v
	}
	fillValues := func(v value.Value) {
		d, _ := v.(*value.Dict)
		for key, item := range d.All() {
			if isSlot(item) {
				d.Set(key, fill(item))
			}
		}
	}
	for _, argument := range arguments.All() {
		fillValues(argument)
		if list, ok := argument.(*value.List); ok {
			for i, item := range list.Items {
				fillValues(item)
				list.Items[i] = fill(item)
			}
		}
	}
	fillValues(arguments)
	return failure
}

// evaluateSlot reads "__slot__:salt:module.function(arguments).path ~ suffix".
func evaluateSlot(ctx context.Context, env *function.Env, slot string) (value.Value, error) {
	text, isCall := strings.CutPrefix(slot, slotPrefix+"salt:")
	name, text, _ := strings.Cut(text, "(")
	args, keywords, rest, closed := parseSlotArguments(text)
	if name = strings.TrimSpace(name); !isCall || !closed || !env.Registry.HasFunction(name) {
		env.Log.Warn(fmt.Sprintf("The slot %q is left as it is: it must call a function that exists, as in __slot__:salt:test.echo(text)", slot))
		return slot, nil
	}
	returned, err := env.Call(ctx, name, args, keywords)
	if err != nil {
		return nil, fmt.Errorf("The slot %s failed: %w", slot, err)
	}
	path, suffix, appends := strings.Cut(rest, "~")
	if path, ok := strings.CutPrefix(strings.TrimSpace(path), "."); ok {
		returned.Value, _ = value.Traverse(returned.Value, path, ".")
	}
	if text, ok := returned.Value.(string); ok && appends {
		return text + strings.TrimSpace(suffix), nil
	} else if appends {
		env.Log.Warn(fmt.Sprintf("The slot %q did not give text, so nothing is appended to it", slot))
	}
	return returned.Value, nil
}

// parseSlotArguments reads up to the bracket that closes a call. As in Salt,
// every argument is text, and space counts only within quotes.
func parseSlotArguments(text string) (args []value.Value, keywords *value.Dict, rest string, closed bool) {
	var (
		word    strings.Builder
		key     string
		quote   rune
		depth   int
		begun   bool
		escaped bool
	)
	keywords = value.NewDict()
	for i, r := range text {
		switch {
		case escaped:
			if quote != 0 && r != quote && r != '\\' {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
			escaped = false
		case r == '\\':
			escaped, begun = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			quote, begun = r, true
		case unicode.IsSpace(r):
		case depth == 0 && r == '=' && key == "":
			key = word.String()
			word.Reset()
		case depth == 0 && (r == ',' || r == ')'):
			if key != "" {
				keywords.Set(key, word.String())
			} else if begun {
				args = append(args, word.String())
			}
			if r == ')' {
				return args, keywords, text[i+1:], true
			}
			key, begun = "", false
			word.Reset()
		default:
			if strings.ContainsRune("([{", r) {
				depth++
			} else if strings.ContainsRune(")]}", r) {
				depth--
			}
			word.WriteRune(r)
			begun = true
		}
	}
	return nil, nil, "", false
}
