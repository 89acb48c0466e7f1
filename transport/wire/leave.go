package wire

import "time"

// Leave announces that a daemon is about to go away, and means to be back Within a time.
// With Jobs, it will take those up again. Without, it is restarting, and new jobs should wait for it.
type Leave struct {
	Within time.Duration `msgpack:"within"`
	Jobs   []JID         `msgpack:"jobs,omitempty"`
}

// AnnounceLeave is for a master with CanAwait.
const AnnounceLeave Method[Leave, None] = "minion.leave"
