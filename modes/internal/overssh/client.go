package overssh

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"salt/state/files"
	"salt/state/proc"
)

// Stage is the variable that makes the binary a part of salt-ssh: "run NONCE CLIENT", "verify HASH" or "ask TOKEN SOCKET".
const Stage = "SALT_SSH_STAGE"

// closePatience leaves a host the time that a minion has to end its jobs.
const closePatience = 12 * time.Second

// Client reaches hosts. It is safe for concurrent use.
type Client struct {
	settings Settings
	proc     proc.Context
	askpass  *askpass
	binaries binaries
	ownKey   func() (string, error)
	deployed sync.Map
}

// NewClient keeps what it learns of binaries under cacheDir, and a socket in scratch, which must be private.
func NewClient(ctx context.Context, settings Settings, runner proc.Context, cacheDir, scratch string) *Client {
	c := &Client{settings: settings, proc: runner, askpass: &askpass{ctx: ctx, dir: scratch}}
	c.binaries = newBinaries(settings.Binaries, cacheDir)
	c.ownKey = sync.OnceValues(func() (string, error) { return c.makeOwnKey(ctx) })
	return c
}

// Shell runs a command on a host, with no input. It fails only if ssh itself could not start.
func (c *Client) Shell(ctx context.Context, h *Host, command string) (proc.Result, error) {
	if err := c.deployKey(ctx, h); err != nil {
		return proc.Result{}, err
	}
	return c.shell(ctx, h, command)
}

func (c *Client) shell(ctx context.Context, h *Host, command string) (proc.Result, error) {
	stderr := &boundedBuffer{}
	s, err := c.start(ctx, h, func(s *Session) string {
		if !h.Sudo {
			return command
		}
		return s.asRemote("exec </dev/null; " + command)
	}, stderr)
	if err != nil {
		return proc.Result{}, err
	}
	defer s.Close()
	if !h.Sudo || h.Password == "" {
		s.input.Close()
	}
	stdout, err := files.ReadAll(s)
	if errors.Is(err, files.ErrTooLarge) {
		return proc.Result{}, err
	}
	<-s.ended
	return proc.Result{Exit: s.result.Exit, Stdout: s.withoutPrompt(string(stdout)), Stderr: s.withoutPrompt(stderr.String())}, s.err
}

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.Buffer.Write(p[:min(len(p), max(16<<20-b.Len(), 0))])
	return len(p), nil
}

// launcher is the one line of POSIX shell that finds or takes the binary, and becomes it. Its
// variables are n, the nonce; d, the folder or nothing; h, the build; and f, set to send it afresh.
// A folder that another user owns is left to that user. The stamp is older than a binary that was changed.
const launcher = `fail() { echo "$1" >&2; exit 1; }
[ -n "$d" ] || d=/var/tmp/.$(id -u)_salt
[ -e "$d" ] && [ ! -O "$d" ] && d=$d.$(id -u)
[ -d "$d" ] || (umask 022; mkdir -p "${d%/*}/" && mkdir -m 700 "$d") 2>/dev/null || [ -d "$d" ] || fail "cannot make $d; set thin_dir"
case $(ls -ld "$d") in d????-??-?*) [ -O "$d" ];; *) false;; esac || fail "$d is not a folder that only this user can write; set thin_dir"
b=$d/salt-$h
if [ -n "$f" ] || [ ! -x "$b" ] || [ ! -f "$b.ok" ] || [ "$b" -nt "$b.ok" ]; then printf '\n%s need %s\n' "$n" "$(uname -sm)"
read -r size sum || exit 1
t=$d/.new$$
trap 'rm -f "$t"' EXIT
(umask 077; head -c "$size" >"$t") && chmod 700 "$t" || fail "cannot write the binary to $d; set thin_dir"
` + Stage + `="verify $sum" "$t" || fail "the binary came damaged, or $d lets no program run; set thin_dir"
for old in "$d"/salt-*.ok; do [ "$old" = "$b.ok" ] || rm -f "${old%.ok}" "$old"; done
mv -f "$t" "$b" && : >"$b.ok" || exit 1; fi
printf '\n%s starting\n' "$n"
` + Stage + `="run $n ${1%% *}"; export ` + Stage + `
exec "$b"`

func (c *Client) script(s *Session, build string, afresh bool) string {
	h, dir := s.host, s.host.Dir
	if c.settings.RandomDir {
		dir = "/var/tmp/." + rand.Text()[:12]
	}
	lines := []string{"n=" + s.nonce, "h=" + build, "f=", "d=" + proc.Quote(strings.TrimRight(dir, "/"))}
	if afresh {
		lines[2] = "f=1"
	}
	if !strings.HasPrefix(dir, "/") && dir != "" {
		lines[3] = `d=$HOME/` + proc.Quote(strings.TrimPrefix(dir, "~/"))
	}
	if h.Path != "" {
		parts := strings.Split(h.Path, "$PATH")
		for i, part := range parts {
			parts[i] = proc.Quote(part)
		}
		lines = append(lines, "PATH="+strings.Join(parts, `"$PATH"`)+"; export PATH")
	}
	if h.Umask != "" {
		lines = append(lines, "umask "+h.Umask)
	}
	return strings.Join(append(lines, strings.Split(launcher, "\n")...), "; ") + "\n"
}

// Start starts this binary on a host, sending it first if need be. The session then carries its input and output.
func (c *Client) Start(ctx context.Context, h *Host) (*Session, error) {
	if err := c.deployKey(ctx, h); err != nil {
		return nil, err
	}
	s, stale, err := c.launch(ctx, h, false)
	if stale {
		s, _, err = c.launch(ctx, h, true)
	}
	return s, err
}

// launch reports stale if the binary that the host already had did not start.
func (c *Client) launch(ctx context.Context, h *Host, afresh bool) (_ *Session, stale bool, err error) {
	build, err := c.binaries.build()
	if err != nil {
		return nil, false, err
	}
	// With a terminal, or a password to give, input must wait until the shell is there to read it.
	waits := h.TTY || h.Sudo && h.Password != ""
	s, err := c.start(ctx, h, func(s *Session) string {
		script := `IFS= read -r s; eval "$s"`
		if waits {
			script = "echo; echo " + s.nonce + " ready; " + script
		}
		if h.TTY {
			script = "stty raw -echo -iexten; " + script
		}
		return s.asRemote(script, `"$SSH_CONNECTION"`)
	}, io.Discard)
	if err != nil {
		return nil, false, err
	}
	silence := time.AfterFunc(2*h.Timeout, func() {
		s.cancel(&Failure{fmt.Sprintf("the host did not get ready within %v", 2*h.Timeout), sshFailed})
	})
	defer silence.Stop()
	if waits {
		_, err = s.await()
	}
	if err == nil {
		stale, err = c.converse(s, c.script(s, build, afresh), func() { silence.Reset(2 * h.Timeout) })
	}
	if err != nil {
		s.Close()
		return nil, stale && ctx.Err() == nil, err
	}
	return s, false, nil
}

func (c *Client) converse(s *Session, script string, alive func()) (stale bool, err error) {
	_, _ = io.WriteString(s, script) // a host that has gone is reported by its reader
	for sent, starting := false, false; ; {
		line, err := s.await()
		if err != nil {
			return starting && !sent, err
		}
		switch word, system, _ := strings.Cut(line, " "); {
		case word == "running":
			return false, nil
		case word == "starting" && !starting:
			starting = true
		case word == "need" && !sent:
			sent = true
			if err := c.binaries.send(progressWriter{s, alive}, system); err != nil && !errors.Is(err, io.ErrClosedPipe) {
				return false, err
			}
		default:
			return false, fmt.Errorf("the host said %.40q, which makes no sense", line)
		}
	}
}

type progressWriter struct {
	io.Writer
	alive func()
}

func (w progressWriter) Write(p []byte) (int, error) {
	w.alive()
	return w.Writer.Write(p)
}

// deployKey, if the settings ask for it, lets the login user in by our key from now on.
func (c *Client) deployKey(ctx context.Context, h *Host) error {
	if _, done := c.deployed.Load(h.ID); done || !c.settings.DeployKey {
		return nil
	}
	key, err := h.Key, error(nil)
	if key == "" || key == "agent-forwarding" {
		key, err = c.ownKey()
	}
	public, unread := os.ReadFile(key + ".pub")
	if err := cmp.Or(err, unread); err != nil {
		return fmt.Errorf("cannot deploy a key: %w", err)
	}
	login := *h
	login.Sudo, login.TTY = false, false
	const script = `umask 077; f=.ssh/authorized_keys; cd && mkdir -p .ssh && touch $f && { grep -qxF "$1" $f || ` +
		`{ [ -z "$(tail -c1 $f)" ] || echo; printf "%s\n" "$1"; } >>$f; }`
	result, err := c.shell(ctx, &login, "/bin/sh -c "+proc.Quote(script)+" sh "+proc.Quote(strings.TrimSpace(string(public))))
	if err == nil && result.Exit != 0 {
		err = &Failure{"cannot deploy the key: " + strings.TrimSpace(result.Stderr), result.Exit}
	}
	if err == nil {
		c.deployed.Store(h.ID, true)
	}
	return err
}

func (c *Client) makeOwnKey(ctx context.Context) (string, error) {
	key := c.settings.ownKey()
	if _, err := os.Stat(key); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := os.MkdirAll(filepath.Dir(key), 0o700); err != nil {
		return "", fmt.Errorf("%w; name a key with --priv", err)
	}
	_, err := c.proc.Check(ctx, proc.Command{Argv: []string{"ssh-keygen", "-q", "-t", "rsa", "-N", "", "-C", "salt-ssh", "-f", key}})
	return key, err
}
