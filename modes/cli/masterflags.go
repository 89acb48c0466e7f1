package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"salt/modes/client"
	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/progress"
	"salt/state/store"
	"salt/transport/wire"
)

// masterTool is what the tools that talk to a master share.
type masterTool struct {
	*configFlags
	printer
	credentials wire.Credentials
	makeToken   bool

	settings *config.Master
	master   client.Client
	display  *progress.Display
}

func newMasterTool() masterTool {
	t := masterTool{configFlags: newConfigFlags()}
	t.Tolerant = true
	return t
}

func (t *masterTool) flags() []cli.Flag {
	return t.flagsWith("log-level l", "auth eauth external-auth a")
}

// flagsWith is for salt-key, where -l and -a mean list and accept.
func (t *masterTool) flagsWith(levelNames, authNames string) []cli.Flag {
	return slices.Concat(t.configFlags.flagsWith(levelNames), t.printer.flags(), toolFlags(), []cli.Flag{
		text(&t.credentials.Eauth, authNames, "log in through the external_auth `BACKEND`"),
		text(&t.credentials.Username, "username", "log in as `USER`; without it you are asked"),
		text(&t.credentials.Password, "password", "log in with `PASSWORD`; without it you are asked"),
		toggle(&t.makeToken, "make-token T", "keep the login as a token in ~/.salt_token"),
	})
}

// connect reads the config and settles who is asking. It does not yet reach the master.
func (t *masterTool) connect(ctx context.Context) (err error) {
	t.credentials.Password = strings.Clone(t.credentials.Password)
	daemon.HideValues("--password")
	if t.settings, err = t.Master(); err != nil {
		return err
	}
	for _, warning := range t.settings.Warnings {
		fmt.Fprintln(os.Stderr, warning)
	}
	t.master = client.Client{Socket: t.settings.Socket(), Requester: wire.Requester{SudoUser: os.Getenv("SUDO_USER")}, Lost: func() {
		t.notice("The master went away. Waiting for it to come back.")
	}}
	if err := t.logIn(ctx); err != nil {
		return err
	}
	return t.open(t.settings.Opts)
}

func (t *masterTool) notice(format string, args ...any) {
	_ = t.display.Aside(func() error {
		_, err := fmt.Fprintf(os.Stderr, format+"\n", args...)
		return err
	})
}

func (t *masterTool) logIn(ctx context.Context) (err error) {
	tokenFile := filepath.Join(os.Getenv("HOME"), ".salt_token")
	if token, err := os.ReadFile(tokenFile); err == nil && t.credentials.Password == "" && (t.credentials.Eauth != "" || os.Geteuid() != 0) {
		saved := wire.Credentials{Token: strings.TrimSpace(string(token))}
		if session, err := wire.Login.Call(ctx, t.master.Socket, saved); err == nil && (t.credentials.Username == "" || t.credentials.Username == session.User) {
			t.master.Requester.Credentials = &saved
			return nil
		}
	}
	if t.credentials.Eauth == "" {
		if t.makeToken || t.credentials.Username != "" || t.credentials.Password != "" {
			return usagef("name the backend to log in through, as in --auth=pam")
		}
		return nil
	}
	if t.credentials.Username == "" {
		t.credentials.Username, err = prompt(ctx, os.Stderr, "username: ", false)
	}
	if t.credentials.Password == "" && err == nil {
		t.credentials.Password, err = prompt(ctx, os.Stderr, "password: ", true)
	}
	if t.master.Requester.Credentials = &t.credentials; err != nil || !t.makeToken {
		return err
	}
	session, err := wire.Login.Call(ctx, t.master.Socket, t.credentials)
	if err != nil {
		return refusal(t.master.Explain(err))
	}
	return store.WriteFile(tokenFile, []byte(session.Token), 0o600)
}

// prompt reads one line, a byte at a time so that the next prompt finds its own.
func prompt(ctx context.Context, to *os.File, question string, secret bool) (string, error) {
	fmt.Fprint(to, question)
	read := func() (string, error) { return bufio.NewReader(oneByte{}).ReadString('\n') }
	if fd := int(os.Stdin.Fd()); secret && term.IsTerminal(fd) {
		if state, err := term.GetState(fd); err == nil {
			defer func() { _ = term.Restore(fd, state); fmt.Fprintln(to) }()
		}
		read = func() (string, error) {
			line, err := term.ReadPassword(fd)
			return string(line), err
		}
	}
	var line string
	answered := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		answered <- err
	}()
	select {
	case err := <-answered:
		if err != nil && line == "" {
			return "", errors.New("no answer came on standard input")
		}
		return strings.TrimRight(line, "\r\n"), nil
	case <-ctx.Done():
		return "", exit{statusFailure, "\nExiting on Ctrl-C."}
	}
}

type oneByte struct{}

func (oneByte) Read(p []byte) (int, error) { return os.Stdin.Read(p[:1]) }

// refusal gives the master's refusals their exit statuses.
func refusal(err error) error {
	switch wire.CodeOf(err) {
	case wire.CodeDenied, wire.CodeUnauthenticated:
		return exit{statusDenied, err.Error()}
	case wire.CodeInvalid:
		return exit{statusNoMatch, err.Error()}
	}
	return err
}
