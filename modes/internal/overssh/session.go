package overssh

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"salt/state/proc"
)

// Failure is why a host could not be used: ssh's own words, where it had any.
type Failure struct {
	Reason string
	Status int
}

func (f *Failure) Error() string { return f.Reason }

const (
	// sshFailed is ssh's exit status for a fault of its own.
	sshFailed = 255
	// mostNoise bounds what a host may print before it is ready, and keptWords what is kept to explain a failure.
	mostNoise, keptWords = 1 << 20, 4 << 10
)

// Session is one ssh process. Reading and writing it reach the remote command.
type Session struct {
	io.Writer
	*bufio.Reader

	host *Host
	// nonce begins each line that our own script prints.
	nonce  string
	input  io.Closer
	output io.Closer
	cancel context.CancelCauseFunc
	ended  chan struct{}
	result proc.Result
	err    error

	mu      sync.Mutex
	words   []byte // the end of what it printed, other than the link
	prompts int
}

func (s *Session) sudoPrompt() string { return s.nonce + "password" }

// asRemote wraps a shell script for whichever login shell the host has, and for sudo if it asks for that.
func (s *Session) asRemote(script string, arguments ...string) string {
	h, command := s.host, "/bin/sh -c "+proc.Quote(script)+" sh "+strings.Join(arguments, " ")
	if !h.Sudo {
		return command
	}
	how := "-n"
	if h.Password != "" {
		how = "-S -p " + s.sudoPrompt()
	}
	return "sudo " + how + " -H -u " + proc.Quote(cmp.Or(h.SudoUser, "root")) + " -- " + command
}

// start runs ssh. remote is given the session, and returns the command for the host.
func (c *Client) start(ctx context.Context, h *Host, remote func(*Session) string, stderr io.Writer) (*Session, error) {
	if err := h.checkNames(); err != nil {
		return nil, err
	}
	environment, forget, err := c.askpass.offer(h)
	if err != nil {
		return nil, err
	}
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	s := &Session{host: h, nonce: rand.Text(), Writer: input, input: input, output: output, ended: make(chan struct{})}
	s.Reader = bufio.NewReaderSize(output, 32<<10)
	ctx, s.cancel = context.WithCancelCause(ctx)
	command := proc.Command{
		Argv: h.argv(c.settings, remote(s)), Env: environment, Stdin: stdin,
		Stdout: &promptWatcher{s: s, next: stdout, watching: h.TTY},
		Stderr: &promptWatcher{s: s, next: io.MultiWriter(wordKeeper{s}, stderr), watching: true},
	}
	context.AfterFunc(ctx, func() { output.Close() })
	go func() {
		defer close(s.ended)
		defer forget()
		s.result, s.err = c.proc.Run(ctx, command)
		stdin.Close()
		stdout.Close()
	}()
	return s, nil
}

type wordKeeper struct{ *Session }

func (k wordKeeper) Write(p []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.words = append(k.words, p...)
	k.words = k.words[max(0, len(k.words)-keptWords):]
	return len(p), nil
}

// promptWatcher gives sudo the password when it asks, and only then: otherwise the command would read it.
type promptWatcher struct {
	s        *Session
	next     io.Writer
	watching bool
	recent   []byte
}

func (w *promptWatcher) Write(p []byte) (int, error) {
	if h := w.s.host; w.watching && h.Sudo && h.Password != "" {
		prompt := []byte(w.s.sudoPrompt())
		w.recent = append(w.recent, p...)
		if bytes.Contains(w.recent, prompt) {
			w.recent = nil
			w.s.answerSudo()
		}
		w.recent = w.recent[max(0, len(w.recent)-len(prompt)):]
	}
	return w.next.Write(p)
}

func (s *Session) answerSudo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prompts++; s.prompts > 1 {
		s.cancel(&Failure{"sudo did not accept the password", 1})
		return
	}
	go fmt.Fprintln(s.Writer, s.host.Password) //nolint:errcheck // a host that has gone is reported by its reader
}

// await returns the rest of the next line that our script prints.
func (s *Session) await() (string, error) {
	for noise := 0; noise < mostNoise; {
		line, err := s.ReadSlice('\n')
		if _, rest, ours := bytes.Cut(line, []byte(s.nonce+" ")); ours && err == nil {
			return strings.TrimSpace(string(rest)), nil
		}
		if s.host.TTY { // where standard error comes this way too
			_, _ = wordKeeper{s}.Write(line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", s.Explain()
		}
		noise += len(line)
	}
	return "", &Failure{"the host's login scripts print without end", 1}
}

// Explain waits for a session that has broken off, and says why it did.
func (s *Session) Explain() *Failure {
	s.Close()
	if failure, ok := errors.AsType[*Failure](s.err); ok {
		return failure
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	reason := s.withoutPrompt(strings.TrimSpace(strings.ReplaceAll(string(s.words), "\r", "")))
	if reason == "" && s.err != nil {
		reason = s.err.Error()
	}
	reason = cmp.Or(reason, fmt.Sprintf("the connection ended with status %d", s.result.Exit))
	if strings.Contains(reason, "you have requested strict checking") && !strings.Contains(reason, "HAS CHANGED") {
		reason += "\nAdd the host's key to known_hosts, or accept it with -i."
	}
	if s.result.Exit <= 0 {
		return &Failure{strings.ToValidUTF8(reason, "?"), sshFailed}
	}
	return &Failure{strings.ToValidUTF8(reason, "?"), s.result.Exit}
}

func (s *Session) withoutPrompt(text string) string {
	return strings.ReplaceAll(text, s.sudoPrompt(), "")
}

// Close ends the remote command's input, which makes it end its job, and waits for ssh. It may be called twice.
func (s *Session) Close() error {
	s.input.Close()
	s.output.Close()
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.cancel(nil) })()
	<-s.ended
	s.cancel(nil)
	return nil
}
