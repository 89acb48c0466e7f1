package overssh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"salt/transport/link"
	"salt/transport/wire"
)

// askpass answers ssh's questions. ssh runs this binary to ask, which fetches the answer over a private socket.
type askpass struct {
	ctx     context.Context
	dir     string
	listen  sync.Once
	failure error
	hosts   sync.Map // by token
}

type question struct {
	Token  string `msgpack:"token"`
	Prompt string `msgpack:"prompt"`
}

const askSecret wire.Method[question, string] = "ssh.ask"

func (a *askpass) socket() link.Socket { return link.Socket(filepath.Join(a.dir, "askpass")) }

// offer returns the environment for one ssh. Even without a password it keeps a jump host from asking the terminal.
func (a *askpass) offer(h *Host) (environment []string, forget func(), err error) {
	program, err := os.Executable()
	if h.Password != "" || h.Passphrase != "" {
		a.listen.Do(a.serve)
		err = errors.Join(err, a.failure)
	}
	token := rand.Text()
	a.hosts.Store(token, h)
	environment = []string{"SSH_ASKPASS=" + program, "SSH_ASKPASS_REQUIRE=force", Stage + "=ask " + token + " " + string(a.socket())}
	return environment, func() { a.hosts.Delete(token) }, err
}

func (a *askpass) serve() {
	var listener net.Listener
	if listener, a.failure = a.socket().Listen(0o600); a.failure != nil {
		return
	}
	table := wire.Handlers[struct{}]{}
	wire.Handle(table, askSecret, func(_ context.Context, _ struct{}, q question) (string, error) {
		found, _ := a.hosts.Load(q.Token)
		h, ok := found.(*Host)
		switch prompt := strings.ToLower(q.Prompt); {
		case ok && strings.Contains(prompt, "passphrase") && h.Passphrase != "":
			return h.Passphrase, nil
		case ok && strings.Contains(prompt, "password") && h.Password != "":
			return h.Password, nil
		}
		return "", errors.New("the roster has no answer")
	})
	go link.AcceptAll(a.ctx, listener, func(conn net.Conn) {
		go table.Serve(a.ctx, struct{}{}, conn) //nolint:errcheck // ssh reports a question that got no answer
	}, func(error) {})
}

// Ask is the program that ssh runs for a secret. words are what follows "ask" in Stage.
func Ask(ctx context.Context, words, prompt string, out io.Writer) error {
	token, socket, _ := strings.Cut(words, " ")
	answer, err := askSecret.Call(ctx, link.Socket(socket), question{token, prompt})
	if err != nil {
		return fmt.Errorf("ssh asked %q, and the roster has no answer", strings.TrimSpace(prompt))
	}
	_, err = fmt.Fprintln(out, answer)
	return err
}
