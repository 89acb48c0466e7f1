package value

import "unsafe"

// identity tells one container, or one long text, from another with the same content.
// Work is remembered by it, since YAML aliases and templates can share one part countless times.
type identity struct {
	start  unsafe.Pointer
	length int
	kind   uint8
}

// longText is the length from which work on a text is worth remembering.
const longText = 1024

func identify(v Value) (identity, bool) {
	switch v := v.(type) {
	case *List:
		return identity{start: unsafe.Pointer(v), kind: 'l'}, true
	case *Dict:
		return identity{start: unsafe.Pointer(v), kind: 'd'}, true
	case Tuple:
		return identity{unsafe.Pointer(unsafe.SliceData(v)), len(v), 't'}, true
	case string:
		return identity{unsafe.Pointer(unsafe.StringData(v)), len(v), 's'}, len(v) >= longText
	case Bytes:
		return identity{unsafe.Pointer(unsafe.StringData(string(v))), len(v), 'b'}, len(v) >= longText
	}
	return identity{}, false
}
