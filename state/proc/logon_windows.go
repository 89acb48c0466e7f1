package proc

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"salt/state/need"
	"salt/state/winacl"
)

var (
	logonUser     = windows.NewLazySystemDLL("advapi32.dll").NewProc("LogonUserW")
	user32        = windows.NewLazySystemDLL("user32.dll")
	windowStation = user32.NewProc("GetProcessWindowStation")
	threadDesktop = user32.NewProc("GetThreadDesktop")

	desktopMu sync.Mutex
)

// logOn returns a token of the user's, or none if that is who we are.
func logOn(user, password string) (token windows.Token, err error) {
	sid, err := winacl.SID(user)
	switch {
	case err != nil:
		return 0, &need.Error{Kind: need.User, Name: user, Err: err}
	case sid == winacl.Self():
		return 0, nil
	case password == "":
		return 0, fmt.Errorf("running a command as '%s' needs that user's password on Windows", user)
	}
	domain, name, qualified := strings.Cut(user, `\`)
	if !qualified {
		domain, name = ".", user
	}
	namePointer, nameErr := windows.UTF16PtrFromString(name)
	domainPointer, domainErr := windows.UTF16PtrFromString(domain)
	passwordPointer, passwordErr := windows.UTF16PtrFromString(password)
	if err := errors.Join(nameErr, domainErr, passwordErr); err != nil {
		return 0, err
	}
	if !qualified && strings.Contains(user, "@") {
		domainPointer = nil
	}
	// A batch logon keeps an administrator's rights, but ordinary users are seldom allowed one.
	const interactive, batch = 2, 4
	for _, kind := range []uintptr{batch, interactive} {
		var ok uintptr
		ok, _, err = logonUser.Call(uintptr(unsafe.Pointer(namePointer)), uintptr(unsafe.Pointer(domainPointer)),
			uintptr(unsafe.Pointer(passwordPointer)), kind, 0, uintptr(unsafe.Pointer(&token)))
		if ok != 0 {
			if err = shareDesktop(sid); err == nil {
				return token, nil
			}
			_ = token.Close()
		}
		if !errors.Is(err, windows.ERROR_LOGON_TYPE_NOT_GRANTED) {
			break
		}
	}
	return 0, fmt.Errorf("cannot log on as '%s': %w", user, err)
}

// shareDesktop lets the user attach to our window station and desktop, without which most programs fail to load.
// It gives no right to hook or to read what we show.
func shareDesktop(id string) error {
	sid, err := windows.StringToSid(id)
	if err != nil {
		return err
	}
	desktopMu.Lock()
	defer desktopMu.Unlock()
	var pinned runtime.Pinner
	pinned.Pin(sid)
	defer pinned.Unpin()
	station, _, _ := windowStation.Call()
	desktop, _, _ := threadDesktop.Call(uintptr(windows.GetCurrentThreadId()))
	const stationRights, desktopRights = windows.READ_CONTROL | 0x163, windows.READ_CONTROL | 0xC7
	return errors.Join(grant(windows.Handle(station), sid, stationRights), grant(windows.Handle(desktop), sid, desktopRights))
}

func grant(object windows.Handle, sid *windows.SID, rights windows.ACCESS_MASK) error {
	descriptor, err := windows.GetSecurityInfo(object, windows.SE_WINDOW_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	list, _, _ := descriptor.DACL()
	if list == nil { // open to all
		return nil
	}
	list, err = windows.ACLFromEntries([]windows.EXPLICIT_ACCESS{{
		AccessPermissions: rights, AccessMode: windows.GRANT_ACCESS,
		Trustee: windows.TRUSTEE{TrusteeForm: windows.TRUSTEE_IS_SID, TrusteeValue: windows.TrusteeValueFromSID(sid)},
	}}, list)
	if err != nil {
		return err
	}
	return windows.SetSecurityInfo(object, windows.SE_WINDOW_OBJECT, windows.DACL_SECURITY_INFORMATION, nil, nil, list, nil)
}
