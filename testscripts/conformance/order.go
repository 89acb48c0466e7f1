package conformance

// order is what a machine is asked to do. It has either our Binary or the programs in PythonDir.
type order struct {
	Case, Scratch     string
	Binary, PythonDir string
	// Peer is the folder of a Python Salt that works beside ours, or "".
	Peer string
	// PeerMinions has that Salt run the minions that a case starts.
	PeerMinions bool
}
