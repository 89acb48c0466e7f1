package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"time"
)

// Code is the kind of a failure, for callers that branch on it.
type Code string

// The codes. Any other failure has none.
const (
	CodeDenied          Code = "denied"
	CodeUnauthenticated Code = "unauthenticated"
	CodeNotFound        Code = "not-found"
	CodeNoMatch         Code = "no-match"
	CodeTooLarge        Code = "too-large"
	CodeInvalid         Code = "invalid"
	CodeUnsupported     Code = "unsupported"
)

// Error is a failure that the other side reported.
type Error struct {
	Code    Code   `msgpack:"code,omitempty"`
	Message string `msgpack:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the *Error in err, or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// ErrBroken reports a call that ended without an answer, so may or may not have taken effect.
var ErrBroken = errors.New("the connection was lost")

// Opener opens the stream that one call takes.
type Opener interface {
	Open(ctx context.Context) (net.Conn, error)
}

// Method is a named call with a request of type Q, answered by any number of items of type A.
type Method[Q, A any] string

// None is the request or answer of a method that needs none.
type None struct{}

type request struct {
	Method string `msgpack:"method"`
	Body   Packed `msgpack:"body"`
}

// Call makes a call that has one answer.
func (m Method[Q, A]) Call(ctx context.Context, opener Opener, question Q) (A, error) {
	var answer A
	err := m.Stream(ctx, opener, question, func(item A) error { answer = item; return nil })
	return answer, err
}

// Stream makes a call and hands each item of its answer to receive.
func (m Method[Q, A]) Stream(ctx context.Context, opener Opener, question Q, receive func(A) error) error {
	body, err := Marshal(question)
	if err != nil {
		return err
	}
	if len(body) > MaxRequest-1024 {
		return Errorf(CodeTooLarge, "a request of %d MiB is over the limit of %d MiB", len(body)>>20, MaxRequest>>20)
	}
	stream, err := opener.Open(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer interruptWhenDone(ctx, stream)()
	err = Send(stream, kindRequest, request{Method: string(m), Body: body})
	for err == nil {
		var kind Kind
		if kind, body, err = Read(stream, MaxAnswer); err != nil {
			break
		}
		if done, err := deliver(kind, body, receive); done || err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %v", ErrBroken, err)
}

func deliver[A any](kind Kind, body []byte, receive func(A) error) (done bool, err error) {
	switch kind {
	case kindItem, kindLast:
		var item A
		if err := Adopt(body, &item); err != nil {
			return true, err
		}
		return kind == kindLast, receive(item)
	case kindError:
		var failure Error
		if err := Unmarshal(body, &failure); err != nil {
			return true, err
		}
		return true, &failure
	}
	return kind == kindEnd, nil
}

// interruptWhenDone uses a deadline because closing a yamux stream does not wake its reader.
func interruptWhenDone(ctx context.Context, stream net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Unix(1, 0)) })
}

// Handlers is the table of what one kind of peer, known to us as a P, may ask. Anything else is refused.
type Handlers[P any] map[string]func(ctx context.Context, peer P, body []byte, stream net.Conn) error

// handled holds the name of each method that any table of this process has.
var handled sync.Map

// refusal tells a method that is not for this peer from one that this release does not have.
func refusal(method string) error {
	if _, known := handled.Load(method); known {
		return Errorf(CodeDenied, "the request %.40q is not permitted on this connection", method)
	}
	return Errorf(CodeUnsupported, "the request %.40q is unknown to this release; upgrade the daemon that was asked", method)
}

// Handle adds a method that has one answer.
func Handle[P, Q, A any](table Handlers[P], m Method[Q, A], handle func(context.Context, P, Q) (A, error)) {
	handled.Store(string(m), true)
	table[string(m)] = func(ctx context.Context, peer P, body []byte, stream net.Conn) error {
		var question Q
		if err := Adopt(body, &question); err != nil {
			return err
		}
		answer, err := handle(ctx, peer, question)
		if err != nil {
			return err
		}
		return answerWith(stream, kindLast, answer)
	}
}

// HandleStream adds a method that answers with many items. Its context ends when the caller goes away.
func HandleStream[P, Q, A any](table Handlers[P], m Method[Q, A], handle func(context.Context, P, Q, func(A) error) error) {
	handled.Store(string(m), true)
	table[string(m)] = func(ctx context.Context, peer P, body []byte, stream net.Conn) error {
		var question Q
		if err := Adopt(body, &question); err != nil {
			return err
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer interruptWhenDone(ctx, stream)()
		go func() {
			_, _ = stream.Read(make([]byte, 1))
			cancel(ErrBroken)
		}()
		if err := handle(ctx, peer, question, func(item A) error { return answerWith(stream, kindItem, item) }); err != nil {
			return err
		}
		return answerWith(stream, kindEnd, None{})
	}
}

const (
	requestPatience = 2 * time.Minute
	// stallPatience is how long a caller may take to accept each part of an answer.
	stallPatience = time.Hour
)

func answerWith(stream net.Conn, kind Kind, message any) error {
	out, err := encode(kind, message)
	if err != nil {
		return err
	}
	_ = stream.SetWriteDeadline(time.Now().Add(stallPatience))
	if err := out.sendAndRelease(stream); err != nil {
		return fmt.Errorf("%w: %v", ErrBroken, err)
	}
	return nil
}

// Serve answers the one call on stream, and closes it. It returns only faults
// worth a line in the log. If ctx ends first, the caller sees a broken connection.
func (table Handlers[P]) Serve(ctx context.Context, peer P, stream net.Conn) (fault error) {
	defer func() {
		_ = stream.SetReadDeadline(time.Unix(1, 0))
		stream.Close()
	}()
	_ = stream.SetReadDeadline(time.Now().Add(requestPatience))
	defer interruptWhenDone(ctx, stream)()
	var r request
	if err := Receive(stream, MaxRequest, kindRequest, &r); err != nil {
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		return err
	}
	_ = stream.SetReadDeadline(time.Time{})
	defer func() {
		if cause := recover(); cause != nil {
			fault = fmt.Errorf("%s: internal error: %v\n%s", r.Method, cause, debug.Stack())
			_ = answerWith(stream, kindError, Error{Message: fmt.Sprint("internal error: ", cause)})
		}
	}()
	var err error
	if handle, ok := table[r.Method]; ok {
		err = handle(ctx, peer, r.Body, stream)
	} else {
		err = refusal(r.Method)
	}
	if err != nil && ctx.Err() == nil {
		_ = answerWith(stream, kindError, Error{Code: CodeOf(err), Message: err.Error()})
	}
	return nil
}
