package versus

import (
	_ "embed"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

//go:embed work.txtar
var work string

func TestMain(m *testing.M) { conformance.Main(m) }

func measure(b *testing.B) (names []string, figures []float64) {
	for _, result := range conformance.Run(b, work) {
		if result.Error != "" || result.Status != 0 {
			b.Fatal(result.Error, result.Stderr)
		}
		if name, text, ok := strings.Cut(strings.TrimSpace(result.Stdout), "\t"); ok {
			figure, _ := strconv.ParseFloat(text, 64)
			names, figures = append(names, name), append(figures, figure)
		}
	}
	return names, figures
}

func BenchmarkVersus(b *testing.B) {
	python := os.Getenv(conformance.PythonVariable)
	b.Setenv(conformance.PythonVariable, "")
	names, ours := measure(b)
	var theirs []float64
	if b.Setenv(conformance.PythonVariable, python); python != "" {
		_, theirs = measure(b)
	}
	fmt.Println("| work | ours | Python Salt | ratio |\n| --- | --- | --- | --- |")
	for i, name := range names {
		if theirs == nil {
			fmt.Printf("| %s | %.1f | | |\n", name, ours[i])
		} else {
			fmt.Printf("| %s | %.1f | %.0f | %.0f |\n", name, ours[i], theirs[i], theirs[i]/ours[i])
		}
	}
}

// BenchmarkOnDisk keeps the daemons' folders in TMPDIR, whereas the throwaway machine's disk is memory.
func BenchmarkOnDisk(b *testing.B) {
	const minions = 20
	master := rig.NewMaster(b).Start()
	for n := range minions {
		rig.NewMinion(b, fmt.Sprint("m", n), []int{master.Port}).Start()
	}
	master.AwaitMinions(minions)
	for _, line := range []string{"test.ping", "-b 1 test.ping", "cmd.run /bin/true", "-b 1 cmd.run /bin/true"} {
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				if _, err := master.Salt(strings.Fields("* " + line)...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
