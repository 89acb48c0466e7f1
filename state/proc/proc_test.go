//go:build unix

package proc_test

import (
	"context"
	"errors"
	"io/fs"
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
