//go:build unix

package proc_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salt/state/proc"
)

func shell(script string) proc.Command { return proc.Command{Argv: []string{"sh", "-c", script}} }

func TestSplitUndoesQuote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.SampledFrom([]rune("a '\"\\\n$é")))).Draw(t, "words")
		if got, err := proc.Split(proc.Quote(words...)); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%q, %v", got, err)
		}
	})
}

func TestAShellReadsQuotedWordsAsText(t *testing.T) {
	words := []string{"", "a b", "$(echo x)", "'\"", "*", "a\nb", "~"}
	result, err := proc.Context{}.Check(t.Context(), shell(`printf '%s\0' `+proc.Quote(words...)))
	if got := strings.Split(result.Stdout, "\x00"); err != nil || !slices.Equal(got[:len(got)-1], words) {
		t.Fatalf("%q, %v", got, err)
	}
}

func TestSettingsReachOneChildAlone(t *testing.T) {
	var children sync.WaitGroup
	for _, want := range []string{"0077", "0027", "0002"} {
		children.Go(func() {
			umask := fs.FileMode((want[2]-'0')<<3 | (want[3] - '0'))
			c := proc.Context{Umask: &umask, Environ: (*proc.Environ)(nil).Child()}
			c.Environ.Set("WANT", want)
			if result, err := c.Run(t.Context(), shell(`echo $(umask) $WANT; exit 3`)); err != nil || result.Exit != 3 || result.Stdout != want+" "+want+"\n" {
				t.Errorf("%+v, %v", result, err)
			}
		})
	}
	children.Wait()
}

// The grandchild holds the output open, so Run can return only once the whole group has ended.
func TestATimeoutOrCancellationEndsTheGroup(t *testing.T) {
	command := shell("sleep 600 & sleep 600")
	command.Timeout = 50 * time.Millisecond
	if result, err := (proc.Context{}).Run(t.Context(), command); err != nil || !result.TimedOut {
		t.Errorf("%+v, %v", result, err)
	}
	cause := errors.New("stopped")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, cause)
	defer cancel()
	if _, err := (proc.Context{}).Run(ctx, shell("sleep 600 & sleep 600")); !errors.Is(err, cause) {
		t.Error(err)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	if _, err := (proc.Context{}).Output(t.Context(), "no-such-program"); !errors.Is(err, proc.ErrNotFound) || !strings.Contains(err.Error(), "no-such-program") {
		t.Error(err)
	}
}

// slowSink is still busy with its first write long after the child has gone.
type slowSink struct{ got int }

func (s *slowSink) Write(p []byte) (int, error) {
	if s.got == 0 {
		time.Sleep(time.Second)
	}
	s.got += len(p)
	return len(p), nil
}

func TestASlowReaderLosesNoOutput(t *testing.T) {
	sink, command := &slowSink{}, shell("head -c 60000 /dev/zero")
	command.Stdout = sink
	if _, err := (proc.Context{}).Check(t.Context(), command); err != nil || sink.got != 60000 {
		t.Errorf("got %d bytes, %v", sink.got, err)
	}
}

func TestOnlyAShutdownSparesADurableCommand(t *testing.T) {
	for _, cause := range []error{proc.ErrShutdown, errors.New("killed")} {
		dir := t.TempDir()
		await := func(name string) {
			for _, err := os.Stat(dir + name); err != nil; _, err = os.Stat(dir + name) {
				time.Sleep(5 * time.Millisecond)
			}
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		go func() { await("/begun"); cancel(cause) }()
		command := shell(": > begun; until [ -e go ]; do sleep 0.01; done; echo still heard && : > finished")
		command.Dir, command.Durable = dir, true
		result, err := proc.Context{}.Run(ctx, command)
		if spared := result.Exit == 0; !errors.Is(err, cause) || spared != errors.Is(cause, proc.ErrShutdown) {
			t.Fatalf("%v: %+v, %v", cause, result, err)
		} else if spared {
			if err := os.WriteFile(dir+"/go", nil, 0o600); err != nil {
				t.Fatal(err)
			}
			await("/finished")
		}
	}
}
