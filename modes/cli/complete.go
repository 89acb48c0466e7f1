package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/modes/client"
	"salt/modes/config"
	"salt/modes/minion"
	"salt/modes/output"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// completeVariable makes any tool list what its last argument could be, and do nothing else.
const completeVariable = "SALT_COMPLETE"

// completer finds candidates. It asks a master only for what a master alone knows, and not for long.
type completer struct {
	ctx    context.Context
	source config.Source
}

func complete(program string, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if len(args) == 0 {
		return
	}
	before, word := args[:len(args)-1], args[len(args)-1]
	c := completer{ctx, config.Source{Tolerant: true}}
	if i := slices.Index(before, "-c"); i >= 0 && i+1 < len(before) {
		c.source.Dir = before[i+1]
	}
	for _, candidate := range c.candidates(program, before, word) {
		if strings.HasPrefix(candidate, word) {
			fmt.Println(candidate)
		}
	}
}

func (c completer) candidates(program string, before []string, word string) (all []string) {
	_, m, rest := choose(program, before)
	flags := m.command().allFlags()
	_, words, err := sortArguments(flags, rest)
	switch {
	case strings.HasPrefix(word, "--out="):
		for _, name := range output.Names() {
			all = append(all, "--out="+name)
		}
	case strings.HasPrefix(word, "-"):
		for _, flag := range flags {
			all = append(all, "--"+flag.Names()[0])
		}
	case err != nil && m.word == "key": // the last flag awaits its value
		return c.keys()
	case err != nil:
	case m.word == "run" && len(words) == 0:
		return value.Texts(c.ask(wire.MasterCall{Call: wire.Call{Function: "doc.runner"}}).Keys())
	case m.word == "call":
		return functionWords(words)
	case m.word == "" && len(words) > 0:
		return functionWords(words[1:])
	case m.word == "" || m.word == "cp" && len(words) == 0:
		for i := 0; len(before) == 0 && m.word == "" && i < len(modes()); i++ {
			all = append(all, modes()[i].word)
		}
		ids, _ := c.master().Preview(c.ctx, wire.Target{Kind: "glob", Expression: wire.PackText("*")}) // without a master there are none
		all = append(all, value.Texts(value.Strings(ids).Items)...)
	}
	return all
}

// functionWords are the functions, or once one is named its keywords.
func functionWords(words []string) (all []string) {
	registry := function.NewRegistry(minion.Declarations()...)
	if len(words) == 0 {
		return registry.FunctionNames()
	}
	if f, err := registry.Function(words[0]); err == nil {
		for _, name := range f.Signature().Names() {
			all = append(all, name+"=")
		}
	}
	return all
}

func (c completer) master() client.Client {
	settings, _ := c.source.Master() // a broken config leads to no socket
	return client.Client{Socket: settings.Socket()}
}

func (c completer) ask(call wire.MasterCall) *value.Dict {
	last, err := c.master().Run(c.ctx, call, nil)
	if err != nil {
		return nil
	}
	return last.Return.Value.Dict()
}

func (c completer) keys() (ids []string) {
	for folder, listed := range c.ask(wire.MasterCall{Wheel: true, Call: wire.Call{Function: "key.list_all"}}).All() {
		if folder != "local" {
			ids = append(ids, value.Texts(value.Listify(listed))...)
		}
	}
	return ids
}
