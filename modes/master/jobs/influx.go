package jobs

import "time"

const (
	// A fleet is coming back while at least surgeSize minions arrive within each surgeWindow.
	surgeSize, surgeWindow = 20, time.Second
	// longestSurge keeps a fleet that flaps for ever from holding a job for ever.
	longestSurge = 3 * time.Minute
)

// influx tells when a whole fleet is reconnecting, which takes longer than any one minion's grace.
type influx struct {
	window  time.Time // when the present count began
	count   int
	began   time.Time // when the present surge did
	lastHit time.Time
}

// surges counts an arrival. While a surge lasts, it reports true once in each window.
func (f *influx) surges(now time.Time) bool {
	if now.Sub(f.window) >= surgeWindow {
		f.window, f.count = now, 0
	}
	if f.count++; f.count != surgeSize {
		return false
	}
	if now.Sub(f.lastHit) > 10*surgeWindow {
		f.began = now
	}
	f.lastHit = now
	return now.Sub(f.began) < longestSurge
}
