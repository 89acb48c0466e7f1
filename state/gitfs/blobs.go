package gitfs

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/store"
)

const (
	// A file up to smallBlob is extracted along with any other of its commit, to spare a process for each.
	smallBlob = 1 << 20
	// blobLife is how long an extracted file is kept. One that is still needed is then extracted again.
	blobLife = 7 * 24 * time.Hour
)

func (r *repository) blobPath(n node) string { return filepath.Join(r.dir, "blobs", n.blob) }

// extracted checks the size, since a crash may have cut the file short.
func (r *repository) extracted(n node) bool {
	info, err := os.Stat(r.blobPath(n))
	return err == nil && info.Size() == n.size
}

// extract makes sure that each node's content is in its file.
func (r *repository) extract(ctx context.Context, nodes []node) error {
	r.extracting.Lock()
	defer r.extracting.Unlock()
	var missing []node
	var request strings.Builder
	for _, n := range nodes {
		if !r.extracted(n) {
			missing = append(missing, n)
			request.WriteString(n.blob + "\n")
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(r.dir, "blobs"), 0o700); err != nil {
		return err
	}
	stream, sink := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := r.git(ctx, strings.NewReader(request.String()), sink, "cat-file", "--batch")
		sink.CloseWithError(err)
	}()
	defer func() {
		stream.Close()
		<-ended
	}()
	batch := bufio.NewReader(stream)
	for _, n := range missing {
		if err := r.keepBlob(batch, n); err != nil {
			return fmt.Errorf("cannot read %s of %s: %w", n.path, r, err)
		}
	}
	return nil
}

func (r *repository) keepBlob(batch *bufio.Reader, n node) error {
	header, err := batch.ReadString('\n')
	if err != nil {
		return err
	} else if header != fmt.Sprintf("%s blob %d\n", n.blob, n.size) {
		return fmt.Errorf("git answered %q", header)
	}
	draft, err := store.NewDraft(r.blobPath(n), 0o600)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err := files.Copy(draft, io.LimitReader(batch, n.size)); err != nil {
		return err
	}
	if _, err := batch.Discard(1); err != nil { // the newline after the content, which also shows that it was whole
		return err
	}
	return draft.CommitUnsynced()
}

func (r *repository) sum(n node) (sum string, err error) {
	r.mu.Lock()
	sum = r.sums[n.blob]
	r.mu.Unlock()
	if sum == "" {
		if sum, err = files.HashFile(r.blobPath(n), files.SHA256); err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sums[n.blob] = sum
		}
	}
	return sum, err
}

// prune keeps the memory and the disk from growing with the history.
func (r *repository) prune() {
	r.mu.Lock()
	clear(r.trees)
	clear(r.sums)
	r.mu.Unlock()
	entries, _ := os.ReadDir(filepath.Join(r.dir, "blobs")) // no folder, nothing to prune
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > blobLife {
			_ = os.Remove(filepath.Join(r.dir, "blobs", entry.Name())) // it does no harm by staying
		}
	}
}
