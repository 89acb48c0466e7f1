// Package winreg manages the Windows registry, and the PATH and variables that are kept there.
// A value keeps its type unless a state names another, and a wrong type is a difference.
package winreg

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"

	"salt/state/value"
)

// datum is a value as the registry holds it.
type datum struct {
	kind uint32
	raw  string
}

const (
	text       = 1
	expandable = 2
	blob       = 3
	doubleWord = 4
	texts      = 7
	quadWord   = 11
)

func kindNames() []string {
	return []string{
		0: "REG_NONE", text: "REG_SZ", expandable: "REG_EXPAND_SZ", blob: "REG_BINARY", doubleWord: "REG_DWORD",
		texts: "REG_MULTI_SZ", quadWord: "REG_QWORD",
	}
}

func (d datum) kindName() string {
	if names := kindNames(); int(d.kind) < len(names) && names[d.kind] != "" {
		return names[d.kind]
	}
	return fmt.Sprint(d.kind)
}

func wide(s string) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(s + "\x00")) {
		raw = binary.LittleEndian.AppendUint16(raw, unit)
	}
	return string(raw)
}

func narrow(raw string) string {
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = uint16(raw[2*i]) | uint16(raw[2*i+1])<<8
	}
	return string(utf16.Decode(units))
}

// encode turns a state's vdata into a datum of the named type.
func encode(kindName string, v value.Value) (datum, error) {
	kind := slices.Index(kindNames(), strings.ToUpper(kindName))
	if kind < text || kindName == "" {
		return datum{}, fmt.Errorf("vtype must be REG_SZ, REG_EXPAND_SZ, REG_MULTI_SZ, REG_DWORD, REG_QWORD or REG_BINARY, "+
			"not '%s'", kindName)
	}
	d, written := datum{kind: uint32(kind)}, ""
	if data, isBytes := v.(value.Bytes); isBytes {
		written = string(data)
	} else if v != nil {
		written = value.Str(v)
	}
	switch kind {
	case text, expandable:
		d.raw = wide(written)
	case blob:
		d.raw = written
	case texts:
		for _, item := range value.Texts(value.Listify(v)) {
			d.raw += wide(item)
		}
		d.raw += wide("")
	default:
		return number(d.kind, v, written)
	}
	return d, nil
}

// number takes a negative one as its two's complement.
func number(kind uint32, v value.Value, written string) (datum, error) {
	switch v {
	case nil, false:
		written = "0"
	case true:
		written = "1"
	}
	size, base := 4, 10
	if kind == quadWord {
		size = 8
	}
	if digits, isHex := strings.CutPrefix(written, "0x"); isHex {
		written, base = digits, 16
	}
	n, ok := new(big.Int).SetString(written, base)
	if !ok || n.BitLen() > 8*size || n.Sign() < 0 && (!n.IsInt64() || size == 4 && n.Int64() < math.MinInt32) {
		return datum{}, fmt.Errorf("vdata must be a whole number of %d bits, not %s", 8*size, value.Repr(v))
	}
	bits := n.Uint64()
	if n.Sign() < 0 {
		bits = uint64(n.Int64())
	}
	return datum{kind, string(binary.LittleEndian.AppendUint64(nil, bits)[:size])}, nil
}

// Value implements value.Valuer.
func (d datum) Value() value.Value {
	switch d.kind {
	case text, expandable:
		s, _, _ := strings.Cut(narrow(d.raw), "\x00")
		return s
	case texts:
		if all := strings.TrimRight(narrow(d.raw), "\x00"); all != "" {
			return value.Strings(strings.Split(all, "\x00"))
		}
		return value.NewList()
	case doubleWord, quadWord:
		var bits [8]byte
		copy(bits[:], d.raw)
		return value.Integer(new(big.Int).SetUint64(binary.LittleEndian.Uint64(bits[:])))
	}
	return value.Bytes(d.raw)
}

func (d datum) equal(other datum) bool {
	return d.kind == other.kind && value.Equal(d.Value(), other.Value())
}

// tidyFolder writes a folder of the PATH with backslashes, and without a last one.
func tidyFolder(folder string) string {
	folder = strings.ReplaceAll(strings.TrimSpace(folder), "/", `\`)
	if trimmed := strings.TrimRight(folder, `\`); !strings.HasSuffix(trimmed, ":") {
		return trimmed
	}
	return folder
}

func sameFolder(folder string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(tidyFolder(folder), tidyFolder(other)) }
}

// placed returns the PATH with folder at index, which counts from the end if negative. Without one, any place will do.
func placed(path []string, folder string, index *int) []string {
	if index == nil && slices.ContainsFunc(path, sameFolder(folder)) {
		return path
	}
	if i := slices.IndexFunc(path, sameFolder(folder)); i >= 0 {
		folder = path[i]
	}
	rest := slices.DeleteFunc(slices.Clone(path), sameFolder(folder))
	at := len(rest)
	if index != nil && *index < 0 {
		at = max(len(rest)+1+*index, 0)
	} else if index != nil {
		at = min(*index, len(rest))
	}
	return slices.Insert(rest, at, folder)
}
