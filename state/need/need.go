// Package need names what a state cannot work without: a user, a file, a service.
//
// A state that fails because such a thing is missing says so with an *Error. A dry
// run then asks whether an earlier state would have made it. A real run is not affected.
package need

import (
	"errors"
	"fmt"
	"io/fs"
)

// Kind is the sort of thing that is needed. It is the name of the state module that makes
// such things, so any module's name is one: "postgres_user" is a role that postgres_user.present makes.
type Kind string

// The kinds that many states share.
const (
	User    Kind = "user"
	Group   Kind = "group"
	Path    Kind = "file"
	Service Kind = "service"
	// Program is a program on PATH, or a daemon that it talks to.
	Program Kind = "pkg"
)

// Error is a failure for lack of one thing.
type Error struct {
	Kind Kind
	Name string
	More []string // further names, if several of the kind are missing
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Missing returns an *Error for the named thing, worded as by fmt.Errorf.
func Missing(kind Kind, name, format string, args ...any) error {
	return &Error{Kind: kind, Name: name, Err: fmt.Errorf(format, args...)}
}

// Of returns what err says is missing, or nil. The system's own "no such file" counts as a Path.
func Of(err error) *Error {
	if missing, ok := errors.AsType[*Error](err); ok {
		return missing
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(failure, fs.ErrNotExist) {
		return &Error{Kind: Path, Name: failure.Path, Err: err}
	}
	return nil
}
