// Package platform holds the system calls that differ between operating systems, behind
// one signature each, so that its callers need no build tags.
//
// What a system cannot do returns errors.ErrUnsupported there, unless its comment says otherwise.
// Starting processes and writing files differ too, and stay with proc and store.
package platform

// Kernel is how the operating system names itself and the machine.
type Kernel struct {
	Name, Release, Version string
	Node, Architecture     string
}

// Space is a file system's size in bytes. What is reserved for root is Free but not Available.
type Space struct{ Total, Free, Available int64 }

// Used counts as df does.
func (s Space) Used() int64 { return s.Total - s.Free }

// NodeKind is a sort of special file.
type NodeKind int

// The kinds.
const (
	CharacterDevice NodeKind = iota
	BlockDevice
	NamedPipe
)
