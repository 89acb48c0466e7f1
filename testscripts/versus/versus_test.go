package versus

import (
	_ "embed"
	"fmt"
	"math"
	"os"
	"slices"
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

// spread is a median with its range.
func spread(figures []float64) string {
	sorted := slices.Sorted(slices.Values(figures))
	round := func(figure float64) float64 {
		unit := math.Pow(10, math.Floor(math.Log10(math.Abs(figure)))-1)
		return math.Round(figure/unit) * unit
	}
	return fmt.Sprintf("%.6g (%.6g to %.6g)", round(sorted[len(sorted)/2]), round(sorted[0]), round(sorted[len(sorted)-1]))
}

// BenchmarkVersus times the two sides alternately, since a machine's speed drifts. Each ratio is of neighbouring runs.
func BenchmarkVersus(b *testing.B) {
	const rounds = 3
	python := os.Getenv(conformance.PythonVariable)
	var names []string
	ours, theirs, ratios := map[int][]float64{}, map[int][]float64{}, map[int][]float64{}
	for range rounds {
		var own, peer []float64
		b.Setenv(conformance.PythonVariable, "")
		names, own = measure(b)
		if b.Setenv(conformance.PythonVariable, python); python != "" {
			_, peer = measure(b)
		}
		for i := range own {
			if ours[i] = append(ours[i], own[i]); peer != nil {
				theirs[i], ratios[i] = append(theirs[i], peer[i]), append(ratios[i], peer[i]/own[i])
			}
		}
	}
	fmt.Println("| work | ours | Python Salt | ratio |\n| --- | --- | --- | --- |")
	for i, name := range names {
		if python == "" {
			fmt.Printf("| %s | %s | | |\n", name, spread(ours[i]))
		} else {
			fmt.Printf("| %s | %s | %s | %s |\n", name, spread(ours[i]), spread(theirs[i]), spread(ratios[i]))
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
