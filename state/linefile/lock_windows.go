package linefile

import "sync"

var turn sync.Mutex

// Lock waits for its turn to edit files, and returns what ends the turn. Here it orders only this process.
func Lock(string) (unlock func()) {
	turn.Lock()
	return turn.Unlock
}
