package extension

import (
	"context"
	"errors"
	"slices"

	"salt/state/function"
	"salt/state/value"
)

var (
	// ErrNoModule reports that Python Salt turned out to have no such plugin either.
	ErrNoModule = errors.New("there is no such module")
	// ErrNoFunction reports a plugin that lacks the function which was called.
	ErrNoFunction = errors.New("there is no such function")
)

// BorrowHint ends the error for a plugin that nobody has.
const BorrowHint = "a tree's own must be synced first, and Python Salt's can be borrowed by setting python_salt"

// Plugin is a module that the config or a file asks for by name, such as a returner or a renderer.
type Plugin struct {
	file *file
	set  *set
}

// Own returns the tree's own plugin of this name, or nil.
func Own(host *function.Host, kind Kind, name string) (*Plugin, error) {
	files, err := scan(host, kind)
	for _, f := range slices.Backward(files) {
		if f.name == name || f.likelyName() == name {
			return &Plugin{file: f}, nil
		}
	}
	return nil, err
}

// OwnNames lists the tree's own plugins of a kind.
func OwnNames(host *function.Host, kind Kind) (names []string, _ error) {
	files, err := scan(host, kind)
	for _, f := range files {
		names = append(names, f.likelyName())
	}
	return names, err
}

// Find returns the plugin to use for a name, or nil for the built-in one, if there is one. A tree's own comes
// first and Python Salt's last, unless that is preferred. It starts nothing, so a call may still find ErrNoModule.
func Find(host *function.Host, kind Kind, name string, builtIn bool) *Plugin {
	own, err := Own(host, kind, name)
	if err != nil {
		host.Log.Error(err.Error())
	}
	if own != nil {
		return own
	}
	return Lent(host, kind, name, builtIn)
}

// Lent is Find without the tree's own.
func Lent(host *function.Host, kind Kind, name string, builtIn bool) *Plugin {
	if pythonSalt(host) == "" || name == "" || builtIn && !preferred(host, name) {
		return nil
	}
	return &Plugin{file: borrowedFile(kind, name)}
}

// Call runs one of the plugin's functions, in a process that lasts until env.Memo is released.
func (p *Plugin) Call(ctx context.Context, env *function.Env, name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	result, err := p.set.call(ctx, env, p.file, name, args, kwargs)
	return result.Value, err
}
