package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"salt/state/value"
	"salt/testscripts/conformance"
	"salt/testscripts/rig"
	"salt/transport/link"
	"salt/transport/wire"
)

var (
	faults = flag.Int("faults", 25, "how many faults to cause; the long run has 200 or more")
	seed   = flag.Uint64("seed", 1, "chooses the faults")
)

const minions, window = 6, 2

func TestMain(m *testing.M) { conformance.Main(m) }

type fleet struct {
	t        *testing.T
	masters  []*rig.Daemon
	minions  []*rig.Daemon
	relays   [][]*rig.Relay // each minion's way to each master
	database *rig.Postgres
	logs     string
}

func start(t *testing.T, masters int, database *rig.Postgres) *fleet {
	f := &fleet{t: t, database: database, logs: t.TempDir()}
	settings := []value.Value{"timeout", 1, "gather_job_timeout", 2}
	if database != nil {
		settings = append(settings, "cluster_postgres", database.URL())
	}
	for i := range masters {
		master := rig.NewMaster(t, settings...)
		if i > 0 {
			master.ShareKey(f.masters[0])
		}
		rig.Write(t, filepath.Join(master.Dir, "states/deployment.sls"), deployment)
		master.Start().Ask("cluster.status")
		f.masters = append(f.masters, master)
	}
	for i := range minions {
		var relays []*rig.Relay
		var ports []int
		for j := range masters {
			relays = append(relays, rig.NewRelay(t, f.masters[(i+j)%masters].Port))
			ports = append(ports, relays[j].Port)
		}
		f.relays = append(f.relays, relays)
		f.minions = append(f.minions, rig.NewMinion(t, fmt.Sprint("m", i), ports, "heartbeat_interval", 0.6).Start())
	}
	f.masters[0].AwaitMinions(minions)
	return f
}

// cause brings about one fault, and mends it after a while that is sometimes longer than any grace or lease.
func (f *fleet) cause(random *rand.Rand) string {
	pause := time.Duration(random.IntN(400)) * time.Millisecond
	if random.IntN(15) == 0 {
		pause += 5 * time.Second
	}
	victim, name := f.minions[random.IntN(minions)], "minion"
	if random.IntN(3) == 0 {
		victim, name = f.masters[random.IntN(len(f.masters))], "master"
		if f.database != nil && pause > time.Second {
			pause *= 2
		}
	}
	relays := f.relays[random.IntN(minions)]
	switch kind := random.IntN(20); {
	case kind < 9:
		victim.Kill()
		time.Sleep(pause)
		victim.Start()
		return "SIGKILL of a " + name
	case kind < 15:
		_ = victim.Process().Signal(syscall.SIGSTOP)
		time.Sleep(pause)
		_ = victim.Process().Signal(syscall.SIGCONT)
		return "SIGSTOP of a " + name
	case kind < 17:
		for _, relay := range relays {
			relay.Silence(true)
			defer relay.Cut()
			defer relay.Silence(false)
		}
		time.Sleep(pause)
		return "silent link"
	case kind < 19 && f.database != nil:
		f.database.Crash()
		f.database.Start()
		return "database crash"
	}
	for _, relay := range relays {
		relay.Cut()
	}
	return "cut link"
}

// batch is what one command line was told.
type batch struct {
	log, jid, output string
	err              error
}

func (f *fleet) roll(n int) batch {
	b := batch{log: filepath.Join(f.logs, fmt.Sprint(n))}
	command := fmt.Sprintf("echo start $MINION >> %s; sleep 0.1; echo end $MINION >> %[1]s; echo done $MINION", b.log)
	b.output, b.err = f.masters[n%len(f.masters)].Salt("-b", fmt.Sprint(window), "--show-jid", "--out=txt", "*", "cmd.run", command, "shell=/bin/sh")
	if b.jid = regexp.MustCompile(`\d{20}`).FindString(b.output); b.jid == "" {
		time.Sleep(50 * time.Millisecond)
	}
	return b
}

func (f *fleet) suffer() {
	var calm atomic.Bool
	keepOn := func(start func(int) batch) <-chan []batch {
		ended := make(chan []batch)
		go func() {
			var batches []batch
			for n := 0; !calm.Load(); n++ {
				batches = append(batches, start(n))
			}
			ended <- batches
		}()
		return ended
	}
	rolled, orchestrated := keepOn(f.roll), keepOn(f.orchestrate)
	random, caused := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
	for range *faults {
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		caused[f.cause(random)]++
	}
	calm.Store(true)
	batches, orchestrations, statuses := <-rolled, <-orchestrated, map[value.Value]int{}
	f.masters[0].AwaitMinions(minions)
	rig.Await(f.t, "every batch ended", func() bool { return !value.Truthy(f.masters[0].Ask("batch.list_active")) })
	for _, b := range batches {
		f.judge(b, statuses)
	}
	for _, b := range orchestrations {
		f.judgeOrchestration(b, statuses)
	}
	if statuses["returned"] == 0 || statuses["step changed"] == 0 {
		f.t.Error("no job returned or no step ran, so nothing was tested")
	}
	f.t.Logf("faults: %v; statuses: %v", caused, statuses)
}

func (f *fleet) judge(b batch, seen map[value.Value]int) {
	t, master := f.t, f.masters[0]
	log, _ := os.ReadFile(b.log)
	if b.err != nil && strings.Contains(b.err.Error(), "deadline exceeded") {
		t.Errorf("the command line never ended: %v", b.err)
	}
	starts, running := map[string]int{}, 0
	for line := range strings.Lines(string(log)) {
		event, minion, _ := strings.Cut(strings.TrimSpace(line), " ")
		if event == "end" {
			running--
		} else if starts[minion]++; strings.Contains(string(log), "end "+minion) { // else it was ended at a time unknown
			running++
		}
		if starts[minion] > 1 || running > window {
			t.Fatalf("job %s ran twice on a minion, or on more than %d at once:\n%s", b.jid, window, log)
		}
	}
	if b.jid == "" {
		if len(log) > 0 && !strings.Contains(b.err.Error(), "may not have started") {
			t.Errorf("a job ran that was reported as refused: %v", b.err)
		}
		return
	}
	var statuses *value.Dict
	rig.Await(t, "an answer from each minion that ran job "+b.jid, func() bool {
		statuses = master.Ask("jobs.statuses", b.jid).(*value.Dict)
		for minion := range starts {
			if status := statuses.Get(minion); status != "returned" && status != "interrupted" {
				return false
			}
		}
		return true
	})
	returns := master.Ask("jobs.lookup_jid", b.jid).(*value.Dict)
	for minion, status := range statuses.All() {
		seen[status]++
		want := "done " + value.Str(minion)
		if status == "pending" || status == "sent" {
			t.Errorf("job %s never ended on %s", b.jid, minion)
		}
		if (status == "returned" || strings.Contains(b.output, want)) && (returns.Get(minion) != want || starts[value.Str(minion)] != 1) {
			t.Errorf("job %s on %s is %s with the return %v, after %d starts", b.jid, minion, status, returns.Get(minion), starts[value.Str(minion)])
		}
	}
}

func TestOneMaster(t *testing.T) { start(t, 1, nil).suffer() }

func TestThreeMasters(t *testing.T) { start(t, 3, rig.StartPostgres(t)).suffer() }

func TestSilentLinkIsNoticedAtBothEnds(t *testing.T) {
	f := start(t, 1, nil)
	f.relays[0][0].Silence(true)
	f.masters[0].AwaitMinions(minions - 1)
	rig.Await(t, "the minion noticed", func() bool {
		output, _ := os.ReadFile(filepath.Join(f.minions[0].Dir, "output"))
		return strings.Contains(string(output), "lost the connection")
	})
	f.relays[0][0].Silence(false)
	f.relays[0][0].Cut()
	f.masters[0].AwaitMinions(minions)
}

func TestPausedDriverIsReplacedAndFenced(t *testing.T) {
	f := start(t, 2, rig.StartPostgres(t))
	log, gate := filepath.Join(f.logs, "ran"), filepath.Join(f.logs, "go")
	out, err := f.masters[0].Salt("-b", "1", "--async", "-t", "60", "*", "cmd.run", fmt.Sprintf("echo $MINION >> %s; until [ -e %s ]; do sleep 0.05; done", log, gate))
	if err != nil {
		t.Fatal(err)
	}
	_ = f.masters[0].Process().Signal(syscall.SIGSTOP)
	rig.Write(t, gate, "")
	jid := regexp.MustCompile(`\d{20}`).FindString(out)
	rig.Await(t, "the other master finished the batch", func() bool { return f.masters[1].Ask("batch.status", jid).(*value.Dict).Get("completed") == minions })
	_ = f.masters[0].Process().Signal(syscall.SIGCONT)
	rig.Await(t, "the first master joined again", func() bool { return f.masters[1].Ask("cluster.status").(*value.Dict).Len() == 2 })
	rig.Await(t, "the first master works again", func() bool { _, err := f.masters[0].Salt("*", "test.ping"); return err == nil })
	if ran, _ := os.ReadFile(log); len(strings.Fields(string(ran))) != minions {
		t.Fatalf("the job ran on: %s", ran)
	}
}

func TestDatabaseOutageRefusesJobsAndKeepsReturns(t *testing.T) {
	f := start(t, 2, rig.StartPostgres(t))
	gate := filepath.Join(f.logs, "go")
	out, err := f.masters[0].Salt("--async", "m1", "cmd.run", fmt.Sprintf("touch %s.began; until [ -e %[1]s ]; do sleep 0.05; done; echo kept", gate))
	if err != nil {
		t.Fatal(err)
	}
	rig.Await(t, "the job began", func() bool { _, err := os.Stat(gate + ".began"); return err == nil })
	f.database.Crash()
	rig.Write(t, gate, "")
	rig.Await(t, "a clear refusal", func() bool {
		_, err := f.masters[0].Salt("*", "test.ping")
		return err != nil && strings.Contains(err.Error(), "database is unavailable")
	})
	f.database.Start()
	jid := regexp.MustCompile(`\d{20}`).FindString(out)
	rig.Await(t, "the return was stored", func() bool { return f.masters[1].Ask("jobs.lookup_jid", jid).(*value.Dict).Get("m1") == "kept" })
}

func TestGrainsThatChangedInAnOutageAreStoredAfterIt(t *testing.T) {
	f := start(t, 1, rig.StartPostgres(t))
	gate := filepath.Join(f.logs, "go")
	rig.Write(t, filepath.Join(f.masters[0].Dir, "states/late.sls"),
		fmt.Sprintf("{%% do salt['cmd.shell']('touch %s.began; until [ -e %[1]s ]; do sleep 0.05; done') %%}{%% do salt['grains.setval']('role', 'db') %%}", gate))
	if _, err := f.masters[0].Salt("--async", "m1", "state.show_sls", "late"); err != nil {
		t.Fatal(err)
	}
	rig.Await(t, "the job began", func() bool { _, err := os.Stat(gate + ".began"); return err == nil })
	f.database.Crash()
	rig.Write(t, gate, "")
	rig.Await(t, "the master failed to store the grains", func() bool {
		output, _ := os.ReadFile(filepath.Join(f.masters[0].Dir, "output"))
		return strings.Contains(string(output), "cannot store the grains of m1")
	})
	f.database.Start()
	rig.Await(t, "the grain is matched", func() bool {
		out, _ := f.masters[0].Salt("-G", "role:db", "test.ping")
		return strings.Contains(out, "m1")
	})
}

func TestAListenerHearsOfReturnsToAnotherMaster(t *testing.T) {
	f := start(t, 2, rig.StartPostgres(t))
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	socket, returns, enough := link.Socket(filepath.Join(f.masters[1].Dir, "var/run/salt/master/master.sock")), 0, errors.New("enough")
	err := wire.ListenEvents.Stream(ctx, socket, wire.Requester{}, func(event wire.Event) (err error) {
		if event.Tag == "" { // listening has begun
			_, err = f.masters[0].Salt("*", "test.ping")
		} else if strings.Contains(event.Tag, "/ret/m") {
			returns++
		}
		if returns == minions {
			return enough
		}
		return err
	})
	if !errors.Is(err, enough) {
		t.Fatalf("heard of %d returns: %v", returns, err)
	}
}
