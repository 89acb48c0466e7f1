package beacons

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"salt/state/bind"
	"salt/state/regex"
	"salt/state/value"
)

// changeNames holds the name of each bit of an inotify mask, from the lowest.
var changeNames = [32]string{
	"access", "modify", "attrib", "close_write", "close_nowrite", "open", "moved_from", "moved_to", "create", "delete",
	"delete_self", "move_self", 13: "unmount", 15: "ignored", 24: "onlydir", 26: "excl_unlink", 30: "isdir", 31: "oneshot",
}

// mostPending bounds the changes that wait for the beacon's next pass.
const mostPending = 10000

// watchedPath is one entry of "files".
type watchedPath struct {
	Changes []string      `arg:"mask" default:"[\"create\",\"delete\",\"modify\"]"`
	Recurse bool          `arg:"recurse"`
	AutoAdd bool          `arg:"auto_add"`
	Exclude []value.Value `arg:"exclude"`

	path     string
	mask     uint32
	patterns []*regex.Pattern
	plain    []string
}

func (w *watchedPath) settle() error {
	for _, name := range w.Changes {
		bit := slices.Index(changeNames[:], name)
		if name == "" || bit < 0 {
			return fmt.Errorf("'%s' is no kind of change; use such as modify, create, delete or close_write", name)
		}
		w.mask |= 1 << bit
	}
	for _, entry := range w.Exclude {
		options, _ := entry.(*value.Dict)
		if options.Len() > 0 {
			entry, _ = options.At(0)
		}
		if !value.Truthy(options.Dict(entry).Get("regex")) {
			w.plain = append(w.plain, value.Str(entry))
			continue
		}
		pattern, err := regex.Compile(value.Str(entry), 0)
		if err != nil {
			return err
		}
		w.patterns = append(w.patterns, pattern)
	}
	return nil
}

func (w *watchedPath) excludes(path string) bool {
	return slices.ContainsFunc(w.plain, func(text string) bool { return strings.HasPrefix(path, text) || regex.Glob(text, path) }) ||
		slices.ContainsFunc(w.patterns, func(p *regex.Pattern) bool { found, _ := p.Search(path); return found != nil })
}

// watch is one of the kernel's watches, as one entry asked for it. Entries that overlap share the kernel's.
type watch struct {
	entry *watchedPath
	path  string
}

type change struct{ folder, path, kind string }

type inotify struct {
	entries  []*watchedPath
	coalesce bool

	file   *os.File
	fd     int
	reader sync.WaitGroup

	mu      sync.Mutex
	watches map[int][]watch
	rooted  map[*watchedPath]bool
	pending []change
	failure error
}

func newInotify(settings *value.Dict) (sensor, error) {
	n := &inotify{coalesce: value.Truthy(settings.Get("coalesce")), watches: map[int][]watch{}, rooted: map[*watchedPath]bool{}}
	if settings.Dict("files") == nil {
		return nil, errors.New("it needs 'files', a dict of the paths to watch")
	}
	for path := range settings.Dict("files").All() {
		w := &watchedPath{path: filepath.Clean(value.Str(path))}
		err := bind.Settings(w, settings.Dict("files").Dict(path))
		if err == nil {
			err = w.settle()
		}
		if n.entries = append(n.entries, w); err != nil {
			return nil, fmt.Errorf("for %s, %w", w.path, err)
		}
	}
	return n, nil
}

func (n *inotify) sense(ctx context.Context, b *beacon) (events []*value.Dict, err error) {
	if n.file == nil {
		if n.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
			return nil, fmt.Errorf("cannot start inotify: %w; see the sysctl fs.inotify.max_user_instances", err)
		}
		n.file = os.NewFile(uintptr(n.fd), "inotify")
		n.reader.Go(func() { n.read(ctx, b) })
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rootLocked()
	seen := map[change]bool{}
	for _, c := range n.pending {
		if !seen[c] {
			events = append(events, value.NewDict("tag", c.folder, "path", c.path, "change", c.kind))
		}
		seen[c] = n.coalesce
	}
	err, n.pending, n.failure = n.failure, nil, nil
	return events, err
}

// Close stops the reader before the descriptor's number can be used again.
func (n *inotify) Close() error {
	if n.file == nil {
		return nil
	}
	n.mu.Lock()
	n.fd = -1
	n.mu.Unlock()
	defer n.reader.Wait()
	return n.file.Close()
}

// rootLocked watches each entry that is not watched yet: it may be new, or have been replaced.
func (n *inotify) rootLocked() {
	for _, w := range n.entries {
		if !n.rooted[w] {
			n.rooted[w] = n.addLocked(w, w.path, w.Recurse)
		}
	}
}

func (n *inotify) addLocked(w *watchedPath, path string, recurse bool) bool {
	mask := w.mask | unix.IN_MASK_ADD | unix.IN_MOVE_SELF
	if w.AutoAdd {
		mask |= unix.IN_CREATE | unix.IN_MOVED_TO
	}
	id, err := unix.InotifyAddWatch(n.fd, path, mask)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			n.failure = fmt.Errorf("cannot watch %s: %w", path, err)
		}
		return false
	}
	// A folder that was moved keeps its watch, under its new path.
	n.watches[id] = append(slices.DeleteFunc(n.watches[id], func(old watch) bool { return old.entry == w }), watch{w, path})
	if recurse {
		// A file, or a folder that has just gone, has nothing beneath it.
		children, _ := os.ReadDir(path)
		for _, child := range children {
			if beneath := filepath.Join(path, child.Name()); child.IsDir() && !w.excludes(beneath) {
				n.addLocked(w, beneath, true)
			}
		}
	}
	return true
}

// read takes each change as it happens, which is the only time to tell whether a state run made it.
func (n *inotify) read(ctx context.Context, b *beacon) {
	buffer := make([]byte, 16<<10)
	for {
		size, err := n.file.Read(buffer)
		if err != nil {
			return
		}
		quiet := b.quiet(ctx)
		n.mu.Lock()
		for rest := buffer[:size]; len(rest) >= unix.SizeofInotifyEvent; {
			id, mask := int(int32(binary.NativeEndian.Uint32(rest))), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			n.noteLocked(id, mask, string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")), quiet)
			rest = rest[end:]
		}
		n.rootLocked()
		n.mu.Unlock()
	}
}

func (n *inotify) noteLocked(id int, mask uint32, name string, quiet bool) {
	if mask&unix.IN_Q_OVERFLOW != 0 || len(n.pending) >= mostPending {
		n.failure, quiet = errors.New("changes came faster than they could be reported, and some were dropped"), true
	}
	for _, w := range slices.Clone(n.watches[id]) {
		path := filepath.Join(w.path, name)
		if w.entry.excludes(path) {
			continue
		}
		if w.entry.AutoAdd && mask&unix.IN_ISDIR != 0 && mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 {
			n.addLocked(w.entry, path, true)
		}
		if w.path == w.entry.path && mask&unix.IN_IGNORED != 0 {
			n.rooted[w.entry] = false
		} else if w.path == w.entry.path && mask&unix.IN_MOVE_SELF != 0 {
			// The path is what matters, not the file that has left it. Its removal is reported as "ignored".
			_, _ = unix.InotifyRmWatch(n.fd, uint32(id))
		}
		if !quiet && mask&(w.entry.mask&unix.IN_ALL_EVENTS|unix.IN_IGNORED|unix.IN_UNMOUNT) != 0 {
			n.pending = append(n.pending, change{w.path, path, describe(mask)})
		}
	}
	if mask&unix.IN_IGNORED != 0 {
		delete(n.watches, id)
	}
}

func describe(mask uint32) string {
	var names []string
	for bit, name := range changeNames {
		if mask&(1<<bit) != 0 && name != "" {
			names = append(names, "IN_"+strings.ToUpper(name))
		}
	}
	return strings.Join(names, "|")
}
