package winreg

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// key is where a key is, or would be.
type key struct {
	hive, path string
	narrow     bool // in the view of 32-bit programs
}

func parseKey(name string, narrow bool) key {
	hive, path, _ := strings.Cut(name, `\`)
	return key{hive, path, narrow}
}

func (k key) String() string { return k.hive + `\` + k.path }

func (k key) root() (registry.Key, error) {
	switch strings.ToUpper(k.hive) {
	case "HKLM", "HKEY_LOCAL_MACHINE":
		return registry.LOCAL_MACHINE, nil
	case "HKCU", "HKEY_CURRENT_USER":
		return registry.CURRENT_USER, nil
	case "HKU", "HKEY_USERS":
		return registry.USERS, nil
	case "HKCR", "HKEY_CLASSES_ROOT":
		return registry.CLASSES_ROOT, nil
	case "HKCC", "HKEY_CURRENT_CONFIG":
		return registry.CURRENT_CONFIG, nil
	}
	return 0, fmt.Errorf("Invalid Hive: %s", k.hive)
}

func (k key) view() uint32 {
	if k.narrow {
		return registry.WOW64_32KEY
	}
	return registry.WOW64_64KEY
}

// with opens the key for the length of use, having made it if create is set.
func (k key) with(rights uint32, create bool, use func(registry.Key) error) error {
	root, err := k.root()
	if err != nil {
		return err
	}
	var open registry.Key
	if create {
		open, _, err = registry.CreateKey(root, k.path, rights|k.view())
	} else {
		open, err = registry.OpenKey(root, k.path, rights|k.view())
	}
	if err == nil {
		defer open.Close()
		err = use(open)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", k, err)
	}
	return nil
}

// found tells a missing key or value from a fault.
func found(err error) (bool, error) {
	if errors.Is(err, registry.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (k key) exists() (bool, error) {
	return found(k.with(registry.QUERY_VALUE, false, func(registry.Key) error { return nil }))
}

func (k key) read(name string) (d datum, exists bool, _ error) {
	exists, err := found(k.with(registry.QUERY_VALUE, false, func(open registry.Key) error {
		for buffer := make([]byte, 256); ; {
			n, kind, err := open.GetValue(name, buffer)
			if !errors.Is(err, registry.ErrShortBuffer) {
				d = datum{kind, string(buffer[:min(n, len(buffer))])}
				return err
			}
			buffer = make([]byte, n)
		}
	}))
	return d, exists, err
}

var (
	setValue    = windows.NewLazySystemDLL("advapi32.dll").NewProc("RegSetValueExW")
	deleteKey   = windows.NewLazySystemDLL("advapi32.dll").NewProc("RegDeleteKeyExW")
	sendMessage = windows.NewLazySystemDLL("user32.dll").NewProc("SendMessageTimeoutW")
)

func failure(status, _ uintptr, _ error) error {
	if status != 0 {
		return windows.Errno(status)
	}
	return nil
}

func (k key) write(name string, d datum) error {
	pointer, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	return k.with(registry.SET_VALUE, true, func(open registry.Key) error {
		raw := append([]byte(d.raw), 0)
		return failure(setValue.Call(uintptr(open), uintptr(unsafe.Pointer(pointer)), 0, uintptr(d.kind),
			uintptr(unsafe.Pointer(&raw[0])), uintptr(len(d.raw))))
	})
}

func (k key) erase(name string) (bool, error) {
	return found(k.with(registry.SET_VALUE, false, func(open registry.Key) error { return open.DeleteValue(name) }))
}

func (k key) list(names func(registry.Key, int) ([]string, error)) (all []string, err error) {
	err = k.with(registry.READ, false, func(open registry.Key) error {
		all, err = names(open, 0)
		return err
	})
	return all, err
}

// eraseTree returns the keys that it removed, the deepest first.
func (k key) eraseTree() (removed []string, _ error) {
	// A name that a template left half empty must not cost the machine its registry.
	if !strings.Contains(strings.Trim(k.path, `\`), `\`) && !strings.HasPrefix(strings.ToUpper(k.hive), "HKCR") &&
		!strings.EqualFold(k.hive, "HKEY_CLASSES_ROOT") || strings.Trim(k.path, `\`) == "" {
		return nil, fmt.Errorf("refusing to remove the whole of %s", k)
	}
	children, err := k.list(registry.Key.ReadSubKeyNames)
	for _, child := range children {
		below, failed := key{k.hive, strings.TrimRight(k.path, `\`) + `\` + child, k.narrow}.eraseTree()
		removed, err = append(removed, below...), cmp.Or(err, failed)
	}
	root, _ := k.root()
	path, invalid := windows.UTF16PtrFromString(k.path)
	if err = cmp.Or(err, invalid); err != nil {
		return removed, err
	}
	if err := failure(deleteKey.Call(uintptr(root), uintptr(unsafe.Pointer(path)), uintptr(k.view()), 0)); err != nil {
		return removed, fmt.Errorf("%s: %w", k, err)
	}
	return append(removed, k.String()), nil
}

// broadcast tells the running programs that the environment has changed.
func broadcast() bool {
	const everyWindow, settingChange, unlessHung, milliseconds = 0xFFFF, 0x1A, 2, 5000
	subject := windows.StringToUTF16Ptr("Environment")
	ok, _, _ := sendMessage.Call(everyWindow, settingChange, 0, uintptr(unsafe.Pointer(subject)), unlessHung, milliseconds, 0)
	return ok != 0
}
