package master

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"salt/modes/internal/view"
	"salt/modes/master/events"
	"salt/state/files"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/wire"
)

// minionHandlers is all that an accepted minion can ask. Who it is comes from its connection alone.
func (s *Server) minionHandlers() wire.Handlers[*peer] {
	table, source := wire.Handlers[*peer]{}, s.Host.FileSource
	wire.Handle(table, wire.FileEnvs, func(ctx context.Context, _ *peer, _ wire.None) ([]string, error) { return source.Envs(ctx) })
	wire.Handle(table, wire.FileList, func(ctx context.Context, from *peer, q wire.FileQuery) ([]files.Entry, error) {
		return s.view(from, q).List(ctx, q.Saltenv, q.Path, q.Hashes)
	})
	wire.Handle(table, wire.FileStat, func(ctx context.Context, from *peer, q wire.FileQuery) (files.Entry, error) {
		entry, err := s.view(from, q).Stat(ctx, q.Saltenv, q.Path)
		return entry, fileError(err)
	})
	wire.HandleStream(table, wire.FileRead, s.sendFile)
	views := view.NewServer(s.files, s.identity.Derive("tree versions"))
	wire.Handle(table, wire.SurveyTree, func(ctx context.Context, from *peer, q wire.Survey) (wire.Manifest, error) {
		return views.Survey(ctx, from.id, q)
	})
	wire.HandleStream(table, wire.ReadTree, func(ctx context.Context, _ *peer, q wire.TreeRead, send func(wire.TreePart) error) error {
		return views.Read(ctx, q, send)
	})
	wire.Handle(table, wire.FilePush, s.receiveFile)
	wire.Handle(table, wire.GetPillar, inTurns(pillarsAtOnce, s.pillars.forMinion))
	wire.Handle(table, wire.GetTops, inTurns(pillarsAtOnce, s.topsFor))
	wire.Handle(table, wire.PutGrains, func(ctx context.Context, p *peer, grains wire.Packed) (wire.None, error) {
		s.storeGrains(ctx, p, grains)
		return wire.None{}, nil
	})
	wire.Handle(table, wire.FireEvent, s.fireFor)
	wire.Handle(table, wire.AnnounceLeave, func(_ context.Context, p *peer, leave wire.Leave) (wire.None, error) {
		leave.Jobs = leave.Jobs[:min(len(leave.Jobs), 100)] // every master is told
		s.member.Leaving(p.id, leave)
		return wire.None{}, nil
	})
	wire.Handle(table, wire.RecordJob, func(ctx context.Context, p *peer, ret wire.Return) (wire.None, error) {
		return wire.None{}, s.Jobs.Record(ctx, p.id, ret)
	})
	wire.Handle(table, wire.ChangeMine, func(ctx context.Context, p *peer, change wire.MineChange) (wire.None, error) {
		return wire.None{}, s.Roster.ChangeMine(ctx, p.id, change)
	})
	wire.Handle(table, wire.ReadMine, inTurns(mineReadsAtOnce, func(ctx context.Context, p *peer, q wire.MineQuery) ([]wire.MineResult, error) {
		return s.Roster.ReadMine(ctx, p.id, q)
	}))
	wire.HandleStream(table, wire.Publish, func(ctx context.Context, p *peer, q wire.Publication, send func(wire.Update) error) error {
		job := wire.Job{Calls: q.Job.Calls, Target: q.Job.Target, Returners: q.Job.Returners}
		return s.Publish(ctx, s.Access.Peer(p.id), wire.Publication{Job: job, Timeout: min(q.Timeout, s.Config.Timeout)}, send)
	})
	wire.HandleStream(table, wire.RunOnMaster, func(ctx context.Context, p *peer, q wire.MasterCall, send func(wire.MasterUpdate) error) error {
		return s.Dispatcher.Run(ctx, s.Access.Peer(p.id), wire.MasterCall{Call: q.Call}, send)
	})
	return table
}

// storeGrains does not trouble the minion with a failure, which the roster makes up for.
func (s *Server) storeGrains(ctx context.Context, p *peer, grains wire.Packed) {
	s.complain("cannot store the grains of "+string(p.id)+" yet", s.Roster.PutGrains(ctx, p.id, grains))
}

// sharedSettings are those of the master's that shape a minion's state run. Nothing else of its config leaves it.
func sharedSettings(opts *value.Dict) (wire.Packed, error) {
	shared := value.NewDict()
	for _, key := range []string{
		"default_top", "env_order", "failhard", "jinja_env", "jinja_lstrip_blocks", "jinja_sls_env", "jinja_trim_blocks", "nodegroups",
		"renderer", "state_auto_order", "state_events", "state_top", "state_top_saltenv", "top_file_merging_strategy",
	} {
		shared.Set(key, opts.Get(key))
	}
	shared.Set("master_tops", value.Truthy(opts.Get("master_tops")))
	if interval := opts.Get("drift_interval"); interval != nil {
		shared.Set("drift_interval", interval)
	}
	return wire.Pack(shared)
}

func fileError(err error) error {
	if errors.Is(err, files.ErrNotFound) {
		return wire.Errorf(wire.CodeNotFound, "%v", err)
	}
	return err
}

// view is the file server as one job of a minion first found it.
func (s *Server) view(from *peer, q wire.FileQuery) files.Source {
	if q.Saltenv == binariesSaltenv && s.Config.PythonMinions {
		return s.binaries()
	}
	if q.View == 0 {
		return s.files
	}
	return s.files.View(string(from.id) + " " + strconv.FormatUint(q.View, 36))
}

// chunkWriter sends what is written to it as items of an answer.
type chunkWriter func([]byte) error

func (w chunkWriter) Write(chunk []byte) (int, error) { return len(chunk), w(chunk) }

func (s *Server) sendFile(ctx context.Context, from *peer, q wire.FileQuery, send func([]byte) error) error {
	content, err := s.view(from, q).Open(ctx, q.Saltenv, q.Path)
	if err != nil {
		return fileError(err)
	}
	defer content.Close()
	if seeker, ok := content.(io.Seeker); ok && q.Offset > 0 {
		_, err = seeker.Seek(q.Offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, content, q.Offset)
	}
	if err != nil {
		return err
	}
	// The wrapper hides WriteTo, which would choose its own size.
	_, err = io.CopyBuffer(chunkWriter(send), struct{ io.Reader }{content}, make([]byte, wire.FileChunk))
	return err
}

// receiveFile stores a pushed file under the minion's own folder. It appears there only once it is whole.
func (s *Server) receiveFile(_ context.Context, p *peer, part wire.Upload) (none wire.None, _ error) {
	name := path.Clean(strings.TrimLeft(part.Path, "/"))
	switch limit := int64(s.Config.FileRecvMegabytes) << 20; {
	case !s.Config.FileRecv:
		return none, wire.Errorf(wire.CodeDenied, "the master takes no files; set file_recv: True in its config")
	case !filepath.IsLocal(name) || name == "." || part.Offset < 0:
		return none, wire.Errorf(wire.CodeInvalid, "%q is not a path that can be pushed", part.Path)
	case part.Offset > limit-int64(len(part.Data)):
		return none, wire.Errorf(wire.CodeDenied, "the file is over the master's file_recv_max_size of %d MiB", limit>>20)
	}
	dir := filepath.Join(s.Config.CacheDir, "minions", string(p.id))
	if err := store.OwnDir(dir, 0o700); err != nil {
		return none, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return none, err
	}
	defer root.Close()
	return none, writePart(root, path.Join("incoming", name), path.Join("files", name), part)
}

func writePart(root *os.Root, draft, final string, part wire.Upload) error {
	how := os.O_WRONLY
	if part.Offset == 0 {
		how |= os.O_CREATE | os.O_TRUNC
	}
	if err := errors.Join(root.MkdirAll(path.Dir(draft), 0o755), root.MkdirAll(path.Dir(final), 0o755)); err != nil {
		return err
	}
	file, err := root.OpenFile(draft, how, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt(part.Data, part.Offset); err != nil || !part.Last {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return root.Rename(draft, final)
}

// minionEvent wraps a minion's data as Salt does, under the id of its key.
func minionEvent(id wire.MinionID, tag string, data value.Value) *value.Dict {
	return value.NewDict("id", string(id), "cmd", "_minion_event", "pretag", nil, "data", data, "tag", tag)
}

func (s *Server) fireFor(ctx context.Context, p *peer, event wire.Event) (none wire.None, _ error) {
	if err := cmp.Or(events.Check(event), events.CheckMinionTag(p.id, event.Tag)); err != nil {
		s.log.Warn("refused an event", "id", p.id, "error", err)
		return none, err
	}
	if err := p.events.wait(ctx, len(event.Data)); err != nil {
		return none, err
	}
	data := minionEvent(p.id, event.Tag, event.Data)
	if strings.HasPrefix(event.Tag, "salt/beacon/") {
		data = event.Data.Dict() // Salt gives a beacon's data unwrapped
		data.Set("id", string(p.id))
	}
	s.Bus.Publish(event.Tag, data)
	return none, nil
}
