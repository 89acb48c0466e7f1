package wire

import (
	"errors"
	"fmt"

	"salt/state/value"
)

var errMalformed = errors.New("malformed message")

const (
	// maxDepth leaves room for the messages that enclose a value.
	maxDepth = value.MaxDepth + 16
	// maxItems bounds what a message takes once decoded, which is far more per item than its byte or two.
	maxItems = 8 << 20
)

// check verifies, without recursion or allocation for the data, that data is
// exactly one msgpack value of bounded depth whose lengths are all backed by bytes.
func check(data []byte) error {
	due, items := append(make([]int, 0, 16), 1), 0
	for len(due) > 0 {
		top := len(due) - 1
		if due[top] == 0 {
			due = due[:top]
			continue
		}
		due[top]--
		size, children := measure(data)
		if size == 0 || size > len(data) || children > len(data)-size {
			return errMalformed
		}
		data = data[size:]
		if items += children; items > maxItems {
			return fmt.Errorf("a message holds more than %d items", maxItems)
		}
		if children > 0 {
			if due = append(due, children); len(due) > maxDepth {
				return value.ErrTooDeep
			}
		}
	}
	if len(data) > 0 {
		return errMalformed
	}
	return nil
}

// measure returns the bytes that the first item takes, and how many items it contains. A size of 0 is malformed.
func measure(data []byte) (size, children int) {
	if len(data) == 0 {
		return 0, 0
	}
	length := func(width int) int {
		n := 0
		for _, b := range data[1:min(1+width, len(data))] {
			n = n<<8 | int(b)
		}
		return n
	}
	switch code := data[0]; {
	case code <= 0x7f || code >= 0xe0 || code == 0xc0 || code == 0xc2 || code == 0xc3:
		return 1, 0
	case code <= 0x8f: // short map
		return 1, 2 * int(code&0x0f)
	case code <= 0x9f: // short array
		return 1, int(code & 0x0f)
	case code <= 0xbf: // short string
		return 1 + int(code&0x1f), 0
	case code >= 0xc4 && code <= 0xc6: // bytes
		width := 1 << (code - 0xc4)
		return 1 + width + length(width), 0
	case code == 0xca || code == 0xcb: // floats
		return 1 + 4<<(code-0xca), 0
	case code >= 0xcc && code <= 0xd3: // integers
		return 1 + 1<<(code&3), 0
	case code >= 0xd9 && code <= 0xdb: // string
		width := 1 << (code - 0xd9)
		return 1 + width + length(width), 0
	case code == 0xd6 || code == 0xd7: // a time, in a stored record
		return 2 + 4<<(code-0xd6), 0
	case code == 0xc7 && length(1) == 12: // a distant time
		return 15, 0
	case code == 0xdc || code == 0xdd: // array
		width := 2 << (code - 0xdc)
		return 1 + width, length(width)
	case code == 0xde || code == 0xdf: // map
		width := 2 << (code - 0xde)
		return 1 + width, 2 * length(width)
	}
	return 0, 0 // other extensions are not part of the protocol
}
