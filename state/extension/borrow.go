package extension

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/upstream"
	"salt/state/value"
)

// borrowLimit is how long Python Salt may take to find a module. For a name that is no file's, it tries them all.
const borrowLimit = 2 * time.Minute

func pythonSalt(host *function.Host) string { return host.Opts.Text("python_salt") }

func preferred(host *function.Host, module string) bool {
	return pythonSalt(host) != "" && slices.Contains(value.Texts(value.Listify(host.Opts.Get("python_salt_prefer"))), module)
}

func borrowedFile(kind Kind, module string) *file {
	return &file{kind: kind, name: module, shown: fmt.Sprintf("Python Salt's %s/%s", kind, module), borrowed: true}
}

// Lender implements function.Lender for the Python Salt that the host's config names, if it names one.
type Lender struct {
	Host *function.Host
	// Runners, if set, makes it lend runners, which call those of this registry.
	Runners func() *function.Registry
	// Withholds, if set, reports the modules and functions that the config has switched off.
	Withholds func(name string) bool
}

// Configured implements function.Lender.
func (l Lender) Configured() bool { return pythonSalt(l.Host) != "" }

// Stance implements function.Lender.
func (l Lender) Stance(name string) function.Stance {
	module, _, _ := strings.Cut(name, ".")
	switch {
	case !upstream.Borrowable(module) || l.Withholds != nil && l.Withholds(name):
		return function.Withheld
	case l.Runners != nil && (!l.Configured() || slices.Contains(pythonMasterOnly(), module)):
		return function.Withheld
	case !l.Configured():
		return function.Unconfigured
	case preferred(l.Host, module):
		return function.Preferred
	}
	return function.Fallback
}

// pythonMasterOnly are the runners that read a Python master's own caches, and so would find nothing and call that an answer.
func pythonMasterOnly() []string {
	return []string{"auth", "cache", "fileserver", "git_pillar", "jobs", "manage", "pillar", "reactor", "salt"}
}

// Lend implements function.Lender.
func (l Lender) Lend(ctx context.Context, env *function.Env, name string, state bool) function.Module {
	moduleName, sought, _ := strings.Cut(name, ".")
	f, s := borrowedFile(Modules, moduleName), (*set)(nil)
	if state {
		f.kind = States
	} else if l.Runners != nil {
		f.kind, s = Runners, &set{runners: l.Runners}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, borrowLimit, fmt.Errorf("it took more than the limit of %v to load", borrowLimit))
	defer cancel()
	module := function.Module{Name: moduleName}
	var about described
	answer, err := s.ask(ctx, env, f, value.NewDict("do", "describe", "function", sought))
	if err == nil {
		err = bind.Convert(&about, answer.Get("return"))
	}
	if err == nil {
		for _, details := range about.Functions.All() {
			if details, ok := details.(*value.Dict); ok {
				details.Set("doc", "Borrowed from Python Salt.\n\n"+details.Text("doc"))
			}
		}
		err = s.define(&module, f, about.Functions)
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		module.Fault = "It could not be borrowed: " + fault.Message
	} else if err != nil {
		module.Fault = "It could not be borrowed: " + err.Error()
	} else if about.Declined != nil {
		module.Fault = fmt.Sprintf("'%s' __virtual__ returned False: %s", moduleName, *about.Declined)
	}
	return module
}
