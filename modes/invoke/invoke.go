// Package invoke turns a call as it was typed or sent into a function's result.
// Minion jobs, salt-call and runners all come through here, so they agree on
// arguments and retcodes. A panic fails that call alone.
package invoke

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"unicode"

	"salt/state/function"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/wire"
)

const keywordMark = "__kwarg__"

// splitKeyword reports whether word is NAME=VALUE, by Salt's rule.
func splitKeyword(word string) (name, text string, ok bool) {
	name, text, ok = strings.Cut(word, "=")
	if !ok || name == "" || strings.HasPrefix(text, "=") || strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
		return "", "", false
	}
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r) && r != '.' && r != '-') {
			return "", "", false
		}
	}
	return name, strings.TrimSuffix(text, "\n"), true
}

// Parse types the words of a command line. The keywords in verbatim keep their text.
func Parse(words, verbatim []string) (args []value.Value, kwargs *value.Dict) {
	kwargs = value.NewDict()
	for _, word := range words {
		switch name, text, ok := splitKeyword(word); {
		case !ok:
			args = append(args, yaml.Argument(word))
		case slices.Contains(verbatim, name):
			kwargs.Set(name, text)
		default:
			kwargs.Set(name, yaml.Argument(text))
		}
	}
	return args, kwargs
}

// NewCall packs a call for the wire.
func NewCall(name string, args []value.Value, kwargs *value.Dict) (wire.Call, error) {
	list := value.NewList(slices.Clone(args)...)
	if kwargs.Len() > 0 {
		marked := kwargs.Copy()
		marked.Set(keywordMark, true)
		list.Append(marked)
	}
	packed, err := wire.Pack(list)
	return wire.Call{Function: name, Args: packed}, err
}

// Arguments unpacks a call. As in Salt, a text of the form NAME=VALUE is a keyword if accepts says so.
func Arguments(call wire.Call, accepts func(name string) bool) (args []value.Value, kwargs *value.Dict) {
	kwargs = value.NewDict()
	for _, arg := range value.Listify(call.Args.Value()) {
		word, _ := arg.(string)
		if name, text, ok := splitKeyword(word); ok && accepts(name) {
			kwargs.Set(name, yaml.Argument(text))
		} else if marked, ok := arg.(*value.Dict); ok && marked.Get(keywordMark) == true {
			marked.Delete(keywordMark)
			kwargs.Update(marked)
		} else {
			args = append(args, arg)
		}
	}
	return args, kwargs
}

// Outcome is how a call ended. If Err is set, Value is the message that Salt returns for it.
type Outcome struct {
	function.Result
	Err error
}

// Failure is the outcome of a call that err kept from returning.
func Failure(name string, err error) Outcome {
	message := "ERROR: " + err.Error()
	if unknown, ok := errors.AsType[*function.UnknownError](err); ok && unknown.Name == name {
		message = err.Error()
	} else if wrong, ok := errors.AsType[*function.ArgumentError](err); ok && wrong.Function == name {
		message = fmt.Sprintf("ERROR executing '%s': %v", name, err)
	}
	return Outcome{Result: function.Result{Value: message, Retcode: 1}, Err: err}
}

// Run makes a call, finding the function in registry.
func Run(ctx context.Context, env *function.Env, registry *function.Registry, call wire.Call) (outcome Outcome) {
	defer env.Memo.Release()
	defer func() {
		if cause := recover(); cause != nil {
			env.Log.Error("a function panicked", "fun", call.Function, "cause", cause, "stack", string(debug.Stack()))
			outcome = Failure(call.Function, fmt.Errorf("internal error in %s: %v", call.Function, cause))
		}
	}()
	env.Begin(ctx)
	f, err := env.Own(registry).Function(call.Function)
	if err != nil {
		return Failure(call.Function, err)
	}
	signature := f.Signature()
	args, kwargs := Arguments(call, func(name string) bool { return signature.Declares(name) || signature.TakesAnyKeyword() })
	result, err := f.Call(ctx, env, args, kwargs)
	if err != nil {
		return Failure(call.Function, err)
	}
	if d, ok := result.Value.(*value.Dict); ok && result.Retcode == 0 {
		for _, key := range []string{"result", "success"} {
			if verdict, ok := d.Lookup(key); ok && !value.Truthy(verdict) {
				result.Retcode = 1
			}
		}
	}
	return Outcome{Result: result}
}

// Return packs the outcome. One that cannot be sent becomes a failure that says why.
func (o Outcome) Return(jid wire.JID) wire.Return {
	packed, err := wire.Pack(o.Value)
	if err == nil && len(packed) > wire.MaxReturn {
		err = fmt.Errorf("it is %d MiB, and the limit is %d MiB; write the data to a file instead", len(packed)>>20, wire.MaxReturn>>20)
	}
	if err != nil {
		return wire.Return{JID: jid, Value: wire.PackText("ERROR: the job ran, but its return was refused: " + err.Error()), Retcode: max(o.Retcode, 1)}
	}
	return wire.Return{JID: jid, Value: packed, Retcode: o.Retcode, Outputter: o.Outputter}
}
