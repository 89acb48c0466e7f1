package versus

import (
	_ "embed"
	"fmt"
	"testing"

	"salt/testscripts/conformance"
)

var (
	//go:embed ssh.txtar
	sshWork string
	//go:embed others.txtar
	othersWork string
	//go:embed turns.files
	turns string
)

// printRows plays a case whose steps each time some tools in turn.
func printRows(b *testing.B, work string) {
	for _, result := range conformance.Run(b, work+turns) {
		if result.Error != "" || result.Status != 0 {
			b.Fatal(result.Error, result.Stderr)
		}
		fmt.Print(result.Stdout)
	}
}

// BenchmarkSSH times Python's salt-ssh too, if SALT_PYTHON_PEER names one.
func BenchmarkSSH(b *testing.B) {
	fmt.Println("| work | bare ssh | ours | Python Salt | Ansible |\n| --- | --- | --- | --- | --- |")
	printRows(b, sshWork)
}

func BenchmarkOthers(b *testing.B) {
	fmt.Println("| work | ours | CFEngine | Ansible |\n| --- | --- | --- | --- |")
	printRows(b, othersWork)
}
