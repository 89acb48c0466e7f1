package minion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"salt/state/store"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

const (
	dialPatience = 5 * time.Second
	pinFile      = "minion_master.pub"
)

// dialer makes sessions in one role.
type dialer struct {
	*agent
	role    wire.Role
	connect func(ctx context.Context, address string) (net.Conn, error)
	pinning sync.Mutex
	latest  atomic.Pointer[keyedEndpoint]
}

// keyedEndpoint is kept for as long as its key is the minion's, for the sake of its ticket.
type keyedEndpoint struct {
	*link.Endpoint
	key pki.PublicKey
}

// lentKeys, if set, stand in for the files in the key folder.
type lentKeys struct {
	identity *pki.Identity
	pin      []byte
}

func (a *agent) identity() (*pki.Identity, error) {
	if a.lent.identity != nil {
		return a.lent.identity, nil
	}
	return pki.Load(a.keyFolder(), "minion")
}

// vouched adds the word of Python Salt's RSA key. One that cannot be used only leaves ours to be judged by itself.
func (a *agent) vouched(identity *pki.Identity) (*pki.Identity, error) {
	if a.lent.identity != nil {
		return identity, nil
	}
	rsa, err := pki.LoadRSA(a.config.PKIDir, "minion")
	if err == nil {
		return identity.VouchedBy(rsa)
	}
	if !errors.Is(err, pki.ErrNoRSA) {
		a.host.Log.Warn("passing over the minion's RSA key", "error", err)
	}
	return identity, nil
}

func (a *agent) newDialer(role wire.Role) (*dialer, error) {
	if len(a.config.Masters) == 0 {
		return nil, errors.New("no master is set; set 'master' in the config, or use --local")
	}
	_, err := a.identity()
	return &dialer{agent: a, role: role, connect: a.connectByTCP}, err
}

// endpoint reads the key each time, since saltutil.regen_keys may have replaced it.
func (d *dialer) endpoint() (*link.Endpoint, error) {
	identity, err := d.identity()
	if err != nil {
		return nil, err
	}
	if latest := d.latest.Load(); latest != nil && latest.key == identity.Public() {
		return latest.Endpoint, nil
	}
	if identity, err = d.vouched(identity); err != nil {
		return nil, err
	}
	endpoint, err := link.NewEndpoint(identity)
	if err == nil && d.role == wire.RoleDaemon {
		endpoint.Resume()
		d.latest.Store(&keyedEndpoint{endpoint, identity.Public()})
	}
	return endpoint, err
}

// addresses returns the masters in the order in which to try them.
func (d *dialer) addresses() []string {
	addresses := d.config.Addresses()
	if d.config.RandomMaster {
		rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	}
	return addresses
}

// first connects to the first of addresses that accepts us, and offers the session to jobs.
func (d *dialer) first(ctx context.Context, addresses []string) (*session, error) {
	var failures []error
	for _, address := range addresses {
		s, err := d.dial(ctx, address)
		if err == nil {
			d.uplink.add(s)
			return s, nil
		}
		failures = append(failures, fmt.Errorf("cannot connect to the master at %s: %w", address, err))
	}
	return nil, errors.Join(failures...)
}

func (a *agent) connectByTCP(ctx context.Context, address string) (net.Conn, error) {
	network := net.Dialer{Timeout: dialPatience, KeepAlive: -1}
	if source := a.config.SourceAddress; source != "" {
		local := &net.TCPAddr{IP: net.ParseIP(source)}
		if network.LocalAddr = local; local.IP == nil {
			return nil, fmt.Errorf("source_address '%s' is not an IP address", source)
		}
	}
	return network.DialContext(ctx, "tcp", address)
}

func (d *dialer) dial(ctx context.Context, address string) (*session, error) {
	conn, err := d.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	endpoint, err := d.endpoint()
	if err != nil {
		conn.Close()
		return nil, err
	}
	hello := wire.Hello{ID: d.config.ID, Role: d.role, Heartbeat: d.config.Heartbeat}
	l, welcome, err := endpoint.DialVouched(ctx, conn, hello, d.trust)
	if err != nil {
		return nil, err
	}
	// The master's name becomes part of file names in the spool.
	if name := welcome.Master; name == "" || len(name) > 64 || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		l.Close()
		return nil, fmt.Errorf("the master gave the malformed name %.70q", name)
	}
	d.secrets.Watch(welcome.SecretKeys)
	s := &session{Link: l, address: address, master: welcome.Master, settings: welcome.Settings.Dict()}
	if d.role == wire.RoleDaemon {
		if s.control, err = l.Open(ctx); err != nil {
			l.Close()
		}
	}
	return s, err
}

// trust checks the master's key against master_finger and the pinned key, and pins the first that it meets.
// Either may be Python Salt's, and is then met by the RSA key that vouches for the master's.
func (d *dialer) trust(key pki.PublicKey, voucher pki.RSAKey) error {
	want := d.config.MasterFinger
	if want != "" && !strings.EqualFold(want, key.Fingerprint()) && (voucher == "" || !strings.EqualFold(want, voucher.Fingerprint())) {
		return fmt.Errorf("the master's key has the fingerprint %s, not that of master_finger; compare with salt-key -F on the master", key.Fingerprint())
	}
	d.pinning.Lock()
	defer d.pinning.Unlock()
	pinned, err := d.pinnedKey()
	path := filepath.Join(d.keyFolder(), pinFile)
	rsaPath := filepath.Join(d.config.PKIDir, pinFile)
	rsaText, _ := os.ReadFile(rsaPath)
	rsaPin, _ := pki.ParseRSAKey(rsaText)
	unpinned := errors.Is(err, fs.ErrNotExist)
	switch vouched := rsaPin != "" && rsaPin == voucher; {
	case vouched && !unpinned:
		return nil
	case unpinned && rsaPin != "" && !vouched && want == "":
		return fmt.Errorf("the master does not have the key in %s; if it is a new master, set master_finger or remove that file", rsaPath)
	case unpinned:
		return store.WriteFile(path, []byte(key.PEM()), 0o644)
	}
	if err == nil && pinned != key {
		err = fmt.Errorf("the master's key has changed, to %s; if that is expected, remove %s", key.Fingerprint(), path)
	}
	return err
}

func (a *agent) pinnedKey() (pki.PublicKey, error) {
	if a.lent.pin != nil {
		return pki.ParsePublicKey(a.lent.pin)
	}
	path := filepath.Join(a.keyFolder(), pinFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return pki.PublicKey{}, err
	}
	key, err := pki.ParsePublicKey(text)
	if err != nil {
		return key, fmt.Errorf("%s: %w; remove it to pin the master's key afresh", path, err)
	}
	return key, nil
}

// maintain keeps a session with one of addresses for as long as ctx lasts. serve returns when its session ends.
func (d *dialer) maintain(ctx context.Context, addresses []string, serve func(*session)) {
	reconnect := link.Backoff{First: 20 * time.Millisecond, Cap: 5 * time.Second}
	await := link.Backoff{First: 500 * time.Millisecond, Cap: max(d.config.AcceptanceWait, 100*time.Millisecond)}
	var complaint string
	for {
		s, err := d.first(ctx, addresses)
		pause := &reconnect
		if _, refused := errors.AsType[*link.RefusedError](err); refused {
			pause = &await
		}
		if err == nil {
			d.host.Log.Info("connected to the master", "address", s.address)
			began := time.Now()
			serve(s)
			s.Close()
			// A session that ends at once, as between two daemons with one key, must not be retried at full speed.
			if complaint = ""; time.Since(began) > reconnect.Cap {
				reconnect.Reset()
			}
			err = fmt.Errorf("lost the connection to the master at %s", s.address)
		}
		if err.Error() != complaint && ctx.Err() == nil {
			complaint = err.Error()
			d.host.Log.Warn(complaint + "; trying again")
		}
		if !pause.Wait(ctx) {
			return
		}
	}
}
