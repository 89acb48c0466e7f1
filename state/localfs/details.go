package localfs

import "time"

// Details are the parts of a file's status that differ between systems.
type Details struct {
	Inode, Links      int
	Accessed, Changed time.Time
}
