package value

// CheckSize fails with ErrTooLarge if v, written out with each shared part repeated, would exceed MaxText.
// Call it before work that visits every part. A value that contains itself is measured to MaxDepth.
func CheckSize(v Value) error {
	if remaining(v, MaxText, 0) < 0 {
		return ErrTooLarge
	}
	return nil
}

// remaining returns how much of room is left after v, and stops counting once that is negative.
func remaining(v Value, room, depth int) int {
	const punctuation = 4
	room -= punctuation
	if depth > MaxDepth {
		return room
	}
	switch v := v.(type) {
	case string:
		return room - len(v)
	case Bytes:
		return room - len(v)
	case *Dict:
		for key, item := range v.All() {
			room = remaining(item, remaining(key, room, depth+1), depth+1)
			if room < 0 {
				break
			}
		}
		return room
	}
	items, _ := Items(v)
	for i := 0; i < len(items) && room >= 0; i++ {
		room = remaining(items[i], room, depth+1)
	}
	return room
}
