// Package source is about text that people wrote: reading it however it was
// saved, saying where something stands in it, and guessing what was meant.
// It does no I/O.
package source

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Position is a line of a file. Line is 0 where only the file is known.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Positioned is implemented by errors that know the line at fault.
type Positioned interface {
	error
	Position() Position
	// Summary is the fault in one line, without its position.
	Summary() string
}

// Decode returns a text file's content as UTF-8 without a byte order mark.
// It recognises UTF-16 by its mark, and leaves line ends alone.
func Decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return strings.TrimPrefix(string(data), "\ufeff")
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = order.Uint16(data[2+2*i:])
	}
	return string(utf16.Decode(units))
}

// Line returns the n-th line of text, counted from 1 and without its end, or "".
func Line(text string, n int) string {
	for line := range strings.Lines(text) {
		if n--; n == 0 {
			return strings.TrimRight(line, "\r\n")
		}
	}
	return ""
}
