package service

import (
	"cmp"
	"context"
	"net"
	"os"
	"time"

	"github.com/godbus/dbus/v5"
)

// privateBus is where systemd answers root without a bus daemon in between, as it does systemctl.
const privateBus = "/run/systemd/private"

const (
	busName     = "org.freedesktop.systemd1"
	managerPath = "/org/freedesktop/systemd1"
	busLimit    = 25 * time.Second // systemctl's
)

// bus asks systemd without starting a program. It is used for questions alone, and remembers nothing.
type bus struct{ conn *dbus.Conn }

// dial reports false where systemctl has to be asked: for any user but root, and for another machine.
func (d systemd) dial() (bus, bool) {
	if d.offline || os.Geteuid() != 0 || d.env.Proc.Via != nil {
		return bus{}, false
	}
	socket, err := net.Dial("unix", privateBus)
	if err != nil {
		return bus{}, false
	}
	_ = socket.SetDeadline(time.Now().Add(busLimit)) // a socket that is open takes a deadline
	conn, err := dbus.NewConn(socket)
	if err == nil {
		err = conn.Auth([]dbus.Auth{dbus.AuthExternal("0")})
	}
	if err != nil {
		socket.Close()
	}
	return bus{conn}, err == nil
}

func (b bus) close() { _ = b.conn.Close() }

func (b bus) call(ctx context.Context, path dbus.ObjectPath, method string, answer any, args ...any) error {
	object := b.conn.Object(busName, path)
	call := object.GoWithContext(ctx, method, 0, nil, args...)
	// systemd overlooks a message that arrives together with the end of the handshake, until another follows.
	for pause := time.Millisecond; ; pause *= 2 {
		select {
		case <-call.Done:
			return call.Store(answer)
		case <-time.After(pause):
			object.Go("org.freedesktop.DBus.Peer.Ping", dbus.FlagNoReplyExpected, nil)
		}
	}
}

func (b bus) describe(ctx context.Context, name string) (u unit, err error) {
	var path dbus.ObjectPath
	if err := b.call(ctx, managerPath, busName+".Manager.LoadUnit", &path, name); err != nil {
		return u, err
	}
	for property, field := range map[string]any{
		"Id": &u.id, "LoadState": &u.loadState, "ActiveState": &u.activeState, "NeedDaemonReload": &u.outdated,
	} {
		err = cmp.Or(err, b.call(ctx, path, "org.freedesktop.DBus.Properties.Get", field, busName+".Unit", property))
	}
	return u, err
}

func (b bus) fileState(ctx context.Context, name string) (state string, err error) {
	err = b.call(ctx, managerPath, busName+".Manager.GetUnitFileState", &state, name)
	return state, err
}
