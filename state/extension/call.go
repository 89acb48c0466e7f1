package extension

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"salt/state/function"
	"salt/state/source"
	"salt/state/value"
)

// maxNesting bounds custom code that reaches custom code through built-in functions; each level is a process.
const maxNesting = 16

type nestingKey struct{}

// Error is a failure of custom code.
type Error struct {
	At      source.Position
	Message string
	// Raised is set for an error that the code raised for its user, such as CommandExecutionError.
	Raised bool

	wrongArguments bool
	cause          error
}

func (e *Error) Error() string {
	if e.Raised || e.wrongArguments {
		return e.Message
	}
	return e.At.String() + ": " + e.Message
}
func (e *Error) Unwrap() error { return e.cause }

// Position implements source.Positioned.
func (e *Error) Position() source.Position { return e.At }

// Summary implements source.Positioned.
func (e *Error) Summary() string { return source.Line(e.Message, 1) }

// exchange is one request to a module, with all that the module asks for meanwhile.
type exchange struct {
	ctx  context.Context
	env  *function.Env
	set  *set // nil for code that runs on its own
	file *file
}

// ask makes a request of a module, and returns its answer.
func (s *set) ask(ctx context.Context, env *function.Env, f *file, request *value.Dict) (*value.Dict, error) {
	nesting, _ := ctx.Value(nestingKey{}).(int)
	x := exchange{ctx: context.WithValue(ctx, nestingKey{}, nesting+1), env: env, set: s, file: f}
	answer, err := (*value.Dict)(nil), fmt.Errorf("custom code calls itself more than the limit of %d deep", maxNesting)
	if nesting < maxNesting {
		answer, err = x.run(request)
	}
	switch {
	case err != nil:
		return nil, &Error{At: source.Position{File: f.shown}, Message: err.Error(), cause: err}
	case !answer.Has("error"):
		return answer, nil
	}
	fault := &Error{
		At: source.Position{File: f.shown}, Message: answer.Text("error"),
		Raised: answer.Get("cause") == "raised" || f.isExecutable(), wrongArguments: answer.Get("cause") == "arguments",
	}
	switch answer.Get("cause") {
	case "no module":
		fault.cause = ErrNoModule
	case "no function":
		fault.cause = ErrNoFunction
	}
	if line, ok := answer.Get("line").(int); ok {
		fault.At = source.Position{File: answer.Text("file"), Line: line}
	}
	return nil, fault
}

func (x exchange) run(request *value.Dict) (answer *value.Dict, err error) {
	key, workers := workerKey{set: x.set}, function.Instance[pool](x.env.Memo)
	if x.file.isExecutable() {
		key.executable = x.file.path
	} else {
		request.Update(value.NewDict("module", x.file.reference(), "utils", value.Strings(folders(x.env.Host, Utils)),
			"debug", x.env.Log.Enabled(x.ctx, slog.LevelDebug)))
	}
	request.Update(value.NewDict("test", x.env.Test, "saltenv", x.env.SaltenvOr("")))
	w := workers.take(key)
	if w == nil && x.file.isExecutable() {
		w = startWorker(x.env, []string{x.file.path}, nil)
	} else if w == nil {
		if w, err = startPython(x.env); err != nil {
			return nil, err
		}
	}
	w.key = workerKey{cmp.Or(key.set, w.key.set), key.executable}
	defer func() {
		// Anything but an answer, a panic included, leaves the worker in mid-request.
		if answer != nil {
			workers.put(w)
		} else {
			w.stop()
		}
	}()
	if err := w.send(request); err != nil {
		return nil, err
	}
	return x.converse(w)
}

// reference is how the shim is told of a module; it asks for the source when it first needs it.
func (f *file) reference() *value.Dict {
	return value.NewDict("kind", string(f.kind), "name", f.name, "shown", f.shown, "path", f.path, "borrowed", f.borrowed)
}

func (x exchange) converse(w *worker) (*value.Dict, error) {
	for {
		message, err := w.receive(x.ctx)
		switch {
		case err != nil:
			return nil, err
		case message.Has("log"):
			x.env.Log.Log(x.ctx, logLevel(message.Text("level")), message.Text("log"))
		case message.Has("ask"):
			reply, err := x.serve(message)
			if err == nil {
				err = w.send(value.NewDict("return", reply))
			}
			if err != nil {
				if err := w.send(value.NewDict("error", err.Error())); err != nil {
					return nil, err
				}
			}
		default:
			return message, nil
		}
	}
}

func logLevel(name string) slog.Level {
	switch strings.ToLower(name) {
	case "critical":
		return slog.LevelError + 4
	case "error":
		return slog.LevelError
	case "warning":
		return slog.LevelWarn
	case "info":
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

// call runs a function of a module.
func (s *set) call(ctx context.Context, env *function.Env, f *file, name string, args []value.Value, kwargs *value.Dict) (function.Result, error) {
	answer, err := s.ask(ctx, env, f, value.NewDict("do", "call", "function", name, "args", value.Tuple(args), "kwargs", kwargs.Copy()))
	if f.borrowed && !errors.Is(err, ErrNoModule) && !errors.Is(err, ErrNoFunction) {
		noteBorrowed(env.Host, f.kind, f.name+"."+name)
	}
	retcode, _ := answer.Get("retcode").(int)
	return function.Result{Value: answer.Get("return"), Retcode: retcode}, err
}

// Render runs the run() of a "#!py" file, which also sees variables. Under env.Inert it only checks the file.
func Render(ctx context.Context, env *function.Env, name, text string, variables *value.Dict) (value.Value, error) {
	if env.Inert {
		faults, err := Inspect(ctx, env, name, text)
		if err != nil {
			return nil, err
		}
		for _, fault := range faults {
			if !fault.Local {
				return nil, &Error{At: source.Position{File: name, Line: fault.Line}, Message: fault.Message}
			}
		}
		return nil, &Error{At: source.Position{File: name}, Message: "Python is " + function.ErrInert.Error(), cause: function.ErrInert}
	}
	f := &file{kind: templates, name: "template", shown: name, path: name, source: text}
	answer, err := (*set)(nil).ask(ctx, env, f, value.NewDict("do", "render", "variables", variables))
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.Raised = false // a fault in a template always names its line
	}
	return answer.Get("return"), err
}

// Fault is something that would keep a Python file from loading.
type Fault struct {
	Line    int
	Message string
	// Local is set if only this machine is known to be at fault, as for a library that is not installed.
	Local  bool
	Syntax bool
	// Library names what is not installed, if that is the fault.
	Library string
}

// Inspect checks a Python file's syntax and imports, without running any of it.
func Inspect(ctx context.Context, env *function.Env, name, text string) ([]Fault, error) {
	f := &file{kind: templates, name: "inspected", shown: name, path: name, source: text}
	answer, err := (*set)(nil).ask(ctx, env, f, value.NewDict("do", "inspect"))
	var faults []Fault
	for _, item := range value.Listify(answer.Get("return")) {
		found, _ := item.(*value.Dict)
		line, _ := found.Get("line").(int)
		faults = append(faults, Fault{Line: line, Message: found.Text("message"), Local: found.Has("local"), Syntax: found.Has("syntax")})
		faults[len(faults)-1].Library = found.Text("library")
	}
	return faults, err
}
