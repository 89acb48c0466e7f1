package conformance

// order is what a machine is asked to do. It has either our Binary or the programs in PythonDir.
type order struct {
	Case, Scratch     string
	Binary, PythonDir string
}
