package minion

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"salt/modes/internal/view"
	"salt/state/files"
	"salt/transport/wire"
)

// jobFiles is the master's file server as one job sees it: a view, unless the master's release has none.
type jobFiles struct {
	remote   remoteFiles
	function string

	mu     sync.Mutex
	chosen files.Source
}

// forJob returns a job's own source. With a function, close keeps what it used for the next such job.
func (r remoteFiles) forJob(function string) *jobFiles {
	return &jobFiles{remote: r, function: function}
}

func (j *jobFiles) source(ctx context.Context) (files.Source, error) {
	if chosen := j.current(); chosen != nil {
		return chosen, nil
	}
	s, err := j.remote.uplink.wait(ctx)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.chosen != nil:
	case s.Can.Has(wire.CanSurvey):
		j.chosen = view.New(viewMaster{j.remote.uplink}, view.Options{
			CacheDir: j.remote.cacheDir, Function: j.function, Broad: strings.HasPrefix(j.function, "state."),
		})
	default:
		j.chosen = j.remote.pinned()
	}
	return j.chosen, nil
}

func (j *jobFiles) current() files.Source {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.chosen
}

func (j *jobFiles) close() {
	if v, ok := j.current().(*view.View); ok {
		v.Close()
	}
}

func (j *jobFiles) Envs(ctx context.Context) ([]string, error) {
	source, err := j.source(ctx)
	if err != nil {
		return nil, err
	}
	return source.Envs(ctx)
}

func (j *jobFiles) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]files.Entry, error) {
	source, err := j.source(ctx)
	if err != nil {
		return nil, err
	}
	return source.List(ctx, saltenv, prefix, hashes)
}

func (j *jobFiles) Stat(ctx context.Context, saltenv, path string) (files.Entry, error) {
	source, err := j.source(ctx)
	if err != nil {
		return files.Entry{}, err
	}
	return source.Stat(ctx, saltenv, path)
}

func (j *jobFiles) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	source, err := j.source(ctx)
	if err != nil {
		return nil, err
	}
	return source.Open(ctx, saltenv, path)
}

// Snapshot implements files.Snapshotter.
func (j *jobFiles) Snapshot(ctx context.Context) files.Snapshot {
	source, _ := j.source(ctx) // the caller meets any failure again
	snapshot, _ := source.(files.Snapshot)
	return snapshot
}

// viewMaster implements view.Master over whichever link is up.
type viewMaster struct{ uplink *uplink }

func (m viewMaster) Survey(ctx context.Context, survey wire.Survey) (wire.Manifest, error) {
	manifest, err := ask(ctx, m.uplink, wire.SurveyTree, survey)
	return manifest, movedToOlder(err)
}

func (m viewMaster) Read(ctx context.Context, next func() wire.TreeRead, receive func(wire.TreePart) error) error {
	return movedToOlder(m.uplink.persist(ctx, func() error { return wire.ReadTree.Stream(ctx, m.uplink, next(), receive) }))
}

// movedToOlder explains a refusal, which is how the first release answers what it does not know.
func movedToOlder(err error) error {
	if code := wire.CodeOf(err); code == wire.CodeDenied || code == wire.CodeUnsupported {
		return errors.New("this job has moved to a master of an older release, which cannot serve its view of the tree; run it again")
	}
	return err
}
