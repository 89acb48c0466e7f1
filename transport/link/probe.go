package link

import "time"

// Heard is when the other end last sent anything.
func (l *Link) Heard() time.Time { return epoch.Add(time.Duration(l.conn.read.Load())) }

// Ping makes a live end send something. It returns once that has come, or the link has closed.
func (l *Link) Ping() { _, _ = l.session.Ping() }
