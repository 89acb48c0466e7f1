package stores

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"salt/modes/master/storage"
	"salt/state/value"
	"salt/testscripts/rig"
	"salt/transport/pki"
	"salt/transport/wire"
)

// unpack lays the folder name of an archive over a daemon's root.
func unpack(t *testing.T, archive, name string, d *rig.Daemon) {
	file := must(os.Open(archive))
	defer file.Close()
	for entries := tar.NewReader(must(gzip.NewReader(file))); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		check(t, err)
		if path, ok := strings.CutPrefix(header.Name, name+"/"); ok && header.Typeflag == tar.TypeReg {
			rig.Write(t, filepath.Join(d.Dir, path), string(must(io.ReadAll(entries))))
		}
	}
}

// The archive holds a master's cachedir and a minion's spool, as format 1 left them when both were killed:
// a finished job, a halted batch, a job whose return is in the spool, and one that had only started.
// It has no keys, so the daemons make new ones.
func TestFormat1Opens(t *testing.T) {
	master := rig.NewMaster(t, "keep_jobs_seconds", 0)
	unpack(t, "format1.tar.gz", "master", master)
	minion := rig.NewMinion(t, "web1", []int{master.Port})
	unpack(t, "format1.tar.gz", "web1", minion)
	master.Start()
	minion.Start()
	rig.NewMinion(t, "web2", []int{master.Port}).Start()
	master.AwaitMinions(2)
	jid := func(name string) string {
		return value.Str(master.Ask("jobs.list_jobs", "search_metadata={name: "+name+"}").(*value.Dict).Keys()[0])
	}
	same(t, master.Ask("batch.status", jid("halted")).(*value.Dict).Text("halted_reason"), "failhard")
	same(t, master.Ask("batch.resume", jid("halted")), true)
	for name, want := range map[string]string{
		"finished": "{'web1': {'a': [1, 2.5, None]}}",
		"halted":   "{'web1': 'web1', 'web2': 'web2'}",
		"spooled":  "{'web1': 'kept'}",
		"started":  "{'web1': 'The job was interrupted: the minion restarted while it ran.'}",
	} {
		rig.Await(t, name+" returns "+want, func() bool { return value.Repr(master.Ask("jobs.lookup_jid", jid(name))) == want })
	}
}

// The dump is of the same store after an import into a cluster of schema 1, with one key added.
func TestSchema1Opens(t *testing.T) {
	ctx, url, master := t.Context(), rig.StartPostgres(t).URL(), rig.NewMaster(t)
	dump := must(os.Open("schema1.sql.gz"))
	defer dump.Close()
	database := must(pgx.Connect(ctx, url))
	defer database.Close(ctx)
	must(database.Exec(ctx, string(must(io.ReadAll(must(gzip.NewReader(dump)))))))
	unpack(t, "format1.tar.gz", "master", master)
	want := must(storage.OpenEmbedded(filepath.Join(master.Dir, "var/cache/salt/master"), t.TempDir(), slog.Default()))
	defer want.Close()

	got, jobs := shared(t, url, "a"), 0
	same(t, got.Name(), want.Name())
	check(t, want.Newest(ctx, func(record storage.Record) bool {
		jid := record.Job.JID
		same(t, must(got.Load(ctx, jid)), must(want.Load(ctx, jid)))
		same(t, returnsOf(t, got, jid), returnsOf(t, want, jid))
		jobs++
		return true
	}))
	same(t, jobs >= 4, true)
	same(t, must(got.Open(ctx)), must(want.Open(ctx)))
	same(t, wire.Packed(must(got.Get(ctx, storage.Grains, "web1"))).Dict().Text("id"), "web1")
	check(t, got.UpdateKey(ctx, "web1", func(record *storage.KeyRecord) {
		same(t, *record, storage.KeyRecord{Standing: wire.Accepted, Key: pki.PublicKey{2}})
	}))
}
