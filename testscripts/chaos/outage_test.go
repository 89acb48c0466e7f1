package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salt/testscripts/rig"
)

func TestNoMinionIsPassedOverWhileTheDatabaseIsAway(t *testing.T) {
	for name, prepare := range map[string]func(*rig.Postgres) *rig.Postgres{
		"directly":          func(p *rig.Postgres) *rig.Postgres { return p },
		"through PgBouncer": (*rig.Postgres).Pool,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, 2, prepare(rig.StartPostgres(t)))
			began, release := filepath.Join(f.logs, "began"), filepath.Join(f.logs, "release")
			ended := make(chan batch)
			go func() {
				var b batch
				command := "touch " + began + "; until [ -e " + release + " ]; do sleep 0.1; done; echo done"
				b.output, b.err = f.masters[0].Salt("-b", "1", "--out=txt", "*", "cmd.run", command)
				ended <- b
			}()
			rig.Await(t, "the batch has begun", func() bool { _, err := os.Stat(began); return err == nil })
			f.database.Crash()
			f.masters[1].Kill()
			for _, relays := range f.relays {
				relays[0].Cut()
			}
			time.Sleep(5 * time.Second) // longer than the grace
			f.database.Start()
			rig.Write(t, release, "")
			if b := <-ended; b.err != nil || strings.Count(b.output, "done") != minions {
				t.Fatal(b.output, b.err)
			}
		})
	}
}
