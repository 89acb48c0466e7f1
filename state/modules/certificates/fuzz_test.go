package certificates

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzMaterial(f *testing.F) {
	spec := keySpec{Algo: "ed25519", Encoding: "pem"}
	key, _ := spec.generate()
	stored, _ := spec.encode(key)
	f.Add(stored.data)
	f.Add([]byte(`-----BEGIN A-----\nProc-Type: 4,ENCRYPTED DEK-Info: X,00\n\nYQ==\n-----END A-----`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := inline(data).publicKey(""); err == nil && key == nil {
			t.Fatal("there is neither a key nor an error")
		}
		pemBlocks(data)
		flattened := strings.ReplaceAll(string(toPEM("A", data)), "\n", " ")
		if blocks := pemBlocks([]byte(flattened)); len(blocks) != 1 || !bytes.Equal(blocks[0].Bytes, data) {
			t.Fatalf("%s read as %v", flattened, blocks)
		}
	})
}
