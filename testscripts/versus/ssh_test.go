package versus

import (
	_ "embed"
	"fmt"
	"testing"

	"salt/testscripts/conformance"
)

//go:embed ssh.txtar
var sshWork string

// BenchmarkSSH times Python's salt-ssh too, if SALT_PYTHON_PEER names one.
func BenchmarkSSH(b *testing.B) {
	fmt.Println("| work | bare ssh | ours | Python Salt | Ansible |\n| --- | --- | --- | --- | --- |")
	for _, result := range conformance.Run(b, sshWork) {
		if result.Error != "" || result.Status != 0 {
			b.Fatal(result.Error, result.Stderr)
		}
		fmt.Print(result.Stdout)
	}
}
