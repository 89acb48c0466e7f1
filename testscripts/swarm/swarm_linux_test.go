package swarm

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"salt/state/value"
	"salt/testscripts/rig"
	"salt/transport/link"
	"salt/transport/wire"
)

var size = flag.Int("minions", 10_000, "how many minions the benchmarks run")

const highstate = `{% for n in range(20) %}
state{{ n }}:
  file.managed:
    - name: {{ opts.root_dir }}/site/{{ n }}
    - contents: {{ grains.id }}
    - makedirs: True
{% endfor %}`

type swarm struct {
	testing.TB
	masters []*rig.Daemon
	workers []worker
	metrics string
	dir     string
	n       int
}

func start(t testing.TB, masters int, settings ...value.Value) *swarm {
	if _, measuring := t.(*testing.B); measuring {
		rig.Patience = 10 * time.Minute
	}
	s := &swarm{TB: t, dir: t.TempDir(), metrics: fmt.Sprint("127.0.0.1:", rig.FreePort(t))}
	for i := range masters {
		master := rig.NewMaster(t, append(settings, "metrics_address", map[int]string{0: s.metrics}[i])...)
		if i > 0 {
			master.ShareKey(s.masters[0])
		}
		rig.Write(t, filepath.Join(master.Dir, "states/top.sls"), "base:\n  '*': [site]\n")
		rig.Write(t, filepath.Join(master.Dir, "states/site.sls"), highstate)
		master.Start().Ask("cluster.status")
		s.masters = append(s.masters, master)
	}
	return s
}

func (s *swarm) grow(n int) {
	var ports []int
	for _, master := range s.masters {
		ports = append(ports, master.Port)
	}
	// In steps, so that each wait is for a bounded amount of work.
	for s.n < n {
		next := min(n, s.n+perWorker)
		s.workers = append(s.workers, spawn(s, share{From: s.n, To: next, Ports: ports, Dir: s.dir}))
		s.n = next
		s.awaitAll()
	}
}

// shrinkToOne leaves the first worker, which must hold one minion.
func (s *swarm) shrinkToOne() {
	for _, w := range s.workers[1:] {
		w.stop()
	}
	s.workers, s.n = s.workers[:1], 1
	s.awaitAll()
}

// awaitAll returns the longest that the command line took to answer meanwhile.
func (s *swarm) awaitAll() (slowest time.Duration) {
	var present int
	rig.Await(s, "every minion is present", func() bool {
		time.Sleep(time.Duration(s.n-present) * 100 * time.Microsecond) // asking slows the rest down
		began := time.Now()
		present = len(value.Listify(s.masters[0].Ask("manage.present")))
		slowest = max(slowest, time.Since(began))
		return present == s.n
	})
	return slowest
}

// all runs a command line that must succeed, and print word count times.
func (s *swarm) all(word string, count int, args ...string) {
	s.Helper()
	if out, err := s.masters[0].Salt(args...); err != nil || strings.Count(out, word) != count {
		s.Fatalf("got %q %d times, want %d: %v", word, strings.Count(out, word), count, err)
	}
}

func (s *swarm) ping()      { s.all("True", s.n, "*", "test.ping") }
func (s *swarm) batch()     { s.all("True", s.n, "*", "-b", "10%", "test.ping") }
func (s *swarm) highstate() { s.all("Succeeded: 20", s.n, "m*", "state.apply", "--state-output=terse") }

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// median is of at least five runs and two seconds, after one run to warm up.
func median(work func()) time.Duration {
	work()
	var times []time.Duration
	for began := time.Now(); len(times) < 5 || time.Since(began) < 2*time.Second; {
		times = append(times, timed(work))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func number(text []byte, pattern string) float64 {
	found := regexp.MustCompile(`(?m)^` + pattern + `\s+([\d.e+]+)`).FindSubmatch(text)
	n, _ := strconv.ParseFloat(string(append(found, nil, nil)[1]), 64)
	return n
}

// footprint describes the first master, once it has been idle long enough to hand memory back.
func (s *swarm) footprint() string {
	time.Sleep(4 * time.Second)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.masters[0].Process().Pid))
	response, err := http.Get("http://" + s.metrics + "/metrics")
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("resident %.0f MB (peak %.0f), heap %.0f MB, %.0f goroutines, %.0f descriptors", number(status, "VmRSS:")/1024, number(status, "VmHWM:")/1024,
		number(page, "go_memstats_heap_alloc_bytes")/(1<<20), number(page, "go_goroutines"), number(page, "process_open_fds"))
}

func (s *swarm) report(what string, took time.Duration) {
	fmt.Printf("%-52s %9.0f ms %7.0f µs a minion\n", fmt.Sprintf("%s, %d minions", what, s.n), took.Seconds()*1e3, took.Seconds()*1e6/float64(max(s.n, 1)))
}

func (s *swarm) measurePings() {
	time.Sleep(3 * time.Second)
	s.settle()
	s.report("ping", median(s.ping))
	s.settle()
	s.report("ping with -b 10%", median(s.batch))
}

func (s *swarm) measureHighstate() {
	s.highstate()
	s.settle()
	s.probeDuring("a highstate of all", func() { s.report("20-state highstate, nothing to change", timed(s.highstate)) })
	fmt.Println("  master:", s.footprint())
}

func (s *swarm) measureReturn() {
	s.probeDuring("the return of all", func() {
		s.masters[0].Kill()
		s.n++ // the probe
		var slowest time.Duration
		took := timed(func() { s.masters[0].Start(); slowest = s.awaitAll() })
		s.n--
		s.report("all back after SIGKILL of the master", took)
		s.report("slowest command line meanwhile", slowest)
	})
	fmt.Println("  master:", s.footprint())
}

// probeDuring pings, again and again, a minion that has a process of its own, as a real one has.
func (s *swarm) probeDuring(what string, storm func()) {
	master := s.masters[0]
	probe := rig.NewMinion(s, "probe", []int{master.Port}).Start()
	defer func() {
		probe.Kill()
		s.all("probe deleted", 1, "key", "-y", "-d", "probe")
	}()
	answers := func() bool { _, err := master.Salt("probe", "test.ping"); return err == nil }
	rig.Await(s, "the probe answers", answers)
	var calm atomic.Bool
	var times []time.Duration
	var probing sync.WaitGroup
	probing.Go(func() {
		for ; !calm.Load(); time.Sleep(100 * time.Millisecond) {
			if began := time.Now(); answers() {
				times = append(times, time.Since(began).Round(time.Millisecond))
			}
		}
	})
	func() {
		defer probing.Wait()
		defer calm.Store(true)
		storm()
	}()
	if slices.Sort(times); len(times) > 0 {
		fmt.Printf("ping one during %s: median %v, 99th percentile %v, of %d\n", what, times[len(times)/2], times[len(times)*99/100], len(times))
	}
}

func (s *swarm) settle() {
	for _, w := range s.workers {
		if err := w.collect(); err != nil {
			s.Fatal(err)
		}
	}
}

func TestSmallSwarm(t *testing.T) {
	s := start(t, 1)
	s.grow(100)
	s.ping()
	s.batch()
	s.highstate()
	s.measureReturn()
	s.ping()
}

func BenchmarkScale(b *testing.B) {
	bare := measureFloor(b, *size)
	s := start(b, 1)
	lastJobs := func() time.Duration {
		for range 100 {
			s.all("True", 1, "m000000", "test.ping")
		}
		time.Sleep(3 * time.Second) // for the master to hand memory back
		return median(func() { s.masters[0].Ask("jobs.list_jobs_filter", "100") })
	}
	s.grow(1)
	s.report("list the last 100 jobs, with nothing else stored", lastJobs())
	s.grow(*size / 10)
	s.measurePings()
	s.measureHighstate()
	s.grow(*size)
	s.measurePings()
	s.report("bare yamux echo on a new stream", bare.echoOnNewStream)
	s.report("bare yamux echo on an open stream", bare.echoOnOpenStream)
	fmt.Println("  master:", s.footprint())
	for range max(100_000 / *size, 1) {
		s.ping()
	}
	fmt.Println("  master after 100,000 more returns:", s.footprint())
	s.underAbuse()
	s.measureHighstate()
	s.settle()
	s.measureReturn()
	s.report("bare TLS handshakes", bare.connect)
	s.shrinkToOne()
	s.report("list the last 100 jobs, with all that stored", lastJobs())
}

// underAbuse times a ping of one minion while others misbehave.
func (s *swarm) underAbuse() {
	master := s.masters[0]
	// It is in another worker than those that misbehave, or it would wait for that worker rather than the master.
	probe := func() { s.all("True", 1, fmt.Sprintf("m%06d", s.n-1), "test.ping") }
	s.settle()
	s.report("ping one", median(probe))
	deaf := make(chan struct{})
	defer close(deaf)
	go func() {
		socket := link.Socket(filepath.Join(master.Dir, "var/run/salt/master/master.sock"))
		_ = wire.ListenEvents.Stream(s.Context(), socket, wire.Requester{}, func(wire.Event) error { <-deaf; return io.EOF })
	}()
	rig.Write(s, filepath.Join(master.Dir, "states/flood.sls"), "{% for n in range(8000) %}{% do salt['event.send']('flood', {'text': 'x' * 900}) %}{% endfor %}")
	for _, abuse := range [][]string{
		{"a minion floods events at a listener that never reads", "m000000", "state.show_sls", "flood"},
		{"a 100 MB return", "m000001", "cmd.run", "head -c 100000000 /dev/zero | tr '\\0' x", "--out=quiet"},
	} {
		ended := make(chan error, 1)
		go func() { _, err := master.Salt(abuse[1:]...); ended <- err }()
		var times []time.Duration
		for len(ended) == 0 {
			times = append(times, timed(probe))
		}
		if err := <-ended; err != nil {
			s.Fatal(err)
		}
		slices.Sort(times)
		fmt.Printf("ping one during %s: median %v, worst %v\n  master: %s\n", abuse[0], times[len(times)/2].Round(time.Millisecond), times[len(times)-1].Round(time.Millisecond), s.footprint())
	}
}

// BenchmarkPing is for finding where a machine gives out, so it does only the least.
func BenchmarkPing(b *testing.B) {
	s := start(b, 1)
	s.grow(*size)
	s.settle()
	s.report("ping", median(s.ping))
	fmt.Println("  master:", s.footprint())
}

func BenchmarkCluster(b *testing.B) {
	s := start(b, 3, "cluster_postgres", rig.StartPostgres(b).URL())
	s.grow(*size)
	s.measurePings()
	s.report("ping one", median(func() { s.all("True", 1, "m000001", "test.ping") }))
	s.measureHighstate()
	s.settle()
	s.masters[1].Kill()
	s.report("all answer after SIGKILL of one master", timed(func() {
		rig.Await(s, "every minion answers", func() bool { _, err := s.masters[0].Salt("*", "test.ping"); return err == nil })
	}))
	s.settle()
	for _, master := range s.masters {
		master.Kill()
	}
	s.report("all back after SIGKILL of all three", timed(func() {
		for _, master := range s.masters {
			master.Start()
		}
		s.awaitAll()
	}))
}
