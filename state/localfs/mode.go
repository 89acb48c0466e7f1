package localfs

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"salt/state/value"
)

// Mode is a mode argument. Its digits are octal however they were written: 640, 0640 or '0640'.
// The zero value is no mode.
type Mode struct {
	bits  uint32
	given bool
}

// Bind implements bind.Binder.
func (m *Mode) Bind(v value.Value) error {
	if *m = (Mode{}); v == nil || v == "" || v == false {
		return nil
	}
	bits, err := strconv.ParseUint(strings.TrimPrefix(strings.Trim(value.Str(v), `"'`), "0o"), 8, 12)
	if err != nil {
		return fmt.Errorf("must be an octal mode such as 644, not %s", value.Repr(v))
	}
	*m = Mode{bits: uint32(bits), given: true}
	return nil
}

var specialBits = [...]struct {
	bit  uint32
	mode fs.FileMode
}{{0o4000, fs.ModeSetuid}, {0o2000, fs.ModeSetgid}, {0o1000, fs.ModeSticky}}

// ModeOf returns the permission bits of a file's mode.
func ModeOf(mode fs.FileMode) Mode {
	m := Mode{bits: uint32(mode.Perm()), given: true}
	for _, special := range specialBits {
		if mode&special.mode != 0 {
			m.bits |= special.bit
		}
	}
	return m
}

// Given reports whether m is a mode.
func (m Mode) Given() bool { return m.given }

// FileMode returns m as package os wants it.
func (m Mode) FileMode() fs.FileMode {
	mode := fs.FileMode(m.bits).Perm()
	for _, special := range specialBits {
		if m.bits&special.bit != 0 {
			mode |= special.mode
		}
	}
	return mode
}

// Searchable returns the mode for the folders above a file of mode m: whoever may use it may enter them.
func (m Mode) Searchable() Mode {
	m.bits &= 0o777
	for shift := 0; shift < 9; shift += 3 {
		if m.bits>>shift&7 != 0 {
			m.bits |= 1 << shift
		}
	}
	return m
}

func (m Mode) String() string { return strconv.FormatUint(uint64(m.bits)|0o10000, 8)[1:] }

// Value implements value.Valuer.
func (m Mode) Value() value.Value {
	if !m.given {
		return nil
	}
	return m.String()
}
