package growth

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

func TestMain(m *testing.M) { conformance.Main(m) }

// row is one operation. work does it at size n, checks its answer, and returns what it cost.
type row struct {
	name string
	size int // the smaller of the two
	work func(b *testing.B, n int) cost
}

// rows is filled by the init function of each subject's file.
var rows []row

// cost is processor time, which other load on the machine hardly changes, and bytes of memory.
type cost struct {
	time   time.Duration
	memory int64
}

// least is the smallest cost that can be told from noise.
var least = cost{5 * time.Millisecond, 2 << 20}

func processorTime(usage *syscall.Rusage) time.Duration {
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// inProcess returns the cost of work that is called directly: its memory is all that it allocates.
func inProcess(work func()) cost {
	read := func() cost {
		var usage syscall.Rusage
		var memory runtime.MemStats
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
		runtime.ReadMemStats(&memory)
		return cost{processorTime(&usage), int64(memory.TotalAlloc)}
	}
	runtime.GC()
	before := read()
	work()
	after := read()
	return cost{after.time - before.time, after.memory - before.memory}
}

// call returns the cost of a salt-call that must succeed: its memory is its peak. It runs in a new folder
// that holds the files, with salt/ and pillar/ as the roots.
func call(b *testing.B, files map[string]string, arguments ...string) cost {
	dir, err := os.MkdirTemp("", "salt-growth-") // the benchmark's own folder may have a comma in its name
	if err != nil {
		b.Fatal(err)
	}
	defer os.RemoveAll(dir)
	rig.Write(b, filepath.Join(dir, "minion"), fmt.Sprintf(
		"{id: box, root_dir: %s, file_client: local, file_roots: {base: [%[1]s/salt]}, pillar_roots: {base: [%[1]s/pillar]}}", dir))
	for name, text := range files {
		rig.Write(b, filepath.Join(dir, name), text)
	}
	// A child's peak starts at its parent's, so a small program starts the one that is measured.
	argv := append([]string{"-f", "%M", "-o", "peak", "timeout", "60", conformance.Binary(b), "call", "-c", dir},
		arguments...)
	command := exec.Command("/usr/bin/time", argv...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %.1000s", err, output)
	}
	peak, _ := os.ReadFile(filepath.Join(dir, "peak"))
	var kilobytes int64
	if _, err := fmt.Sscan(string(peak), &kilobytes); err != nil {
		b.Fatal(err)
	}
	return cost{processorTime(command.ProcessState.SysUsage().(*syscall.Rusage)), kilobytes << 10}
}

// BenchmarkGrowth prints a table. From each cost it takes that of size 1, which is mostly the start of the process.
func BenchmarkGrowth(b *testing.B) {
	conformance.Need(b, "time")
	lines := "| operation | n | ms at 10n | time ratio | MB at 10n | memory ratio |\n| --- | --- | --- | --- | --- | --- |\n"
	for _, r := range rows {
		b.Run(r.name, func(b *testing.B) {
			fixed := r.work(b, 1)
			at := func(n int) cost {
				c := r.work(b, n)
				return cost{max(c.time-fixed.time, least.time), max(c.memory-fixed.memory, least.memory)}
			}
			small, large := at(r.size), at(10*r.size)
			slower, larger := float64(large.time)/float64(small.time), float64(large.memory)/float64(small.memory)
			lines += fmt.Sprintf("| %s | %d | %d | %.0f | %d | %.0f |\n",
				r.name, r.size, large.time.Milliseconds(), slower, large.memory>>20, larger)
			b.ReportMetric(slower, "time-ratio")
			b.ReportMetric(larger, "memory-ratio")
		})
	}
	fmt.Print(lines)
}
