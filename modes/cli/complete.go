package cli

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"salt/modes/client"
	"salt/modes/config"
	"salt/modes/minion"
	"salt/modes/output"
	"salt/state/function"
	"salt/state/grains"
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
	// Without an id, reading a minion's config would look one up and save it.
	c := completer{ctx, config.Source{Tolerant: true, Overrides: value.NewDict("id", "completion")}}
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
	case len(before) > 0 && before[len(before)-1] == "--out":
		return output.Names()
	case strings.HasPrefix(word, "-"):
		for _, flag := range flags {
			all = append(all, "--"+flag.Names()[0])
		}
	case err != nil && m.word == "key": // the last flag awaits its value
		return c.keys()
	case err != nil:
	case m.word == "run" && len(words) == 0:
		return value.Texts(c.ask(wire.MasterCall{Call: wire.Call{Function: "doc.runner"}}).Keys())
	case m.word == "run" && len(words) == 1 && strings.HasPrefix(words[0], "state.orch"):
		return c.slsNames(false, word)
	case m.word == "call":
		return c.callWords(words, true, word)
	case (m.word == "" || m.word == "ssh") && len(words) > 0:
		return c.callWords(words[1:], false, word)
	case m.word == "" && slices.ContainsFunc(before, func(flag string) bool { return flag == "-G" || flag == "--grain" }):
		for _, name := range c.grainNames() {
			all = append(all, name+":")
		}
	case m.word == "" || m.word == "cp" && len(words) == 0:
		for i := 0; len(before) == 0 && m.word == "" && i < len(modes()); i++ {
			all = append(all, modes()[i].word)
		}
		ids, _ := c.master().Preview(c.ctx, wire.Target{Kind: "glob", Expression: wire.PackText("*")}) // without a master there are none
		all = append(all, value.Texts(value.Strings(ids).Items)...)
	}
	return all
}

// callWords are the words of a call: a function's name, then what its first argument may be, and its keywords.
func (c completer) callWords(words []string, onMinion bool, word string) []string {
	all := functionWords(words)
	if len(words) == 0 {
		return all
	}
	switch first := len(words) == 1; words[0] {
	case "state.apply", "state.sls", "state.test", "state.show_sls", "state.show_low_sls", "state.sls_exists":
		if first {
			return append(c.slsNames(onMinion, word), all...)
		}
	case "grains.get", "grains.has_value", "grains.equals":
		if first {
			return c.grainNames()
		}
	case "grains.item":
		return c.grainNames()
	}
	return all
}

// slsNames go on from the last comma of word. They are the master's, or on a minion those of its own file_roots.
func (c completer) slsNames(onMinion bool, word string) (names []string) {
	var paths []string
	if settings, err := c.source.Minion(); onMinion && err == nil {
		paths = c.localFiles(settings)
	} else if last, err := c.master().Run(c.ctx, wire.MasterCall{Call: wire.Call{Function: "fileserver.file_list"}}, nil); err == nil {
		paths = value.Texts(value.Listify(last.Return.Value.Value()))
	}
	earlier := word[:strings.LastIndex(word, ",")+1]
	for _, path := range paths {
		if name, isSLS := strings.CutSuffix(path, ".sls"); isSLS && name != "top" {
			names = append(names, earlier+strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
		}
	}
	return names
}

func (c completer) localFiles(settings *config.Minion) (paths []string) {
	for _, root := range value.Texts(value.Listify(settings.Opts.Dict("file_roots").Get(cmp.Or(settings.Saltenv, "base")))) {
		// What cannot be read offers nothing.
		_ = fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, _ error) error {
			paths = append(paths, path)
			return c.ctx.Err()
		})
	}
	return paths
}

// grainNames are this machine's, which most others share.
func (c completer) grainNames() []string {
	settings, err := c.source.Minion()
	if err != nil {
		return nil
	}
	return value.Texts(grains.New(settings.Opts, settings.Dir).All().Keys())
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
