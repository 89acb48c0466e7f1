package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"salt/state/localfs"
)

type kind byte

const (
	kindFile     kind = 'f'
	kindDir      kind = 'd'
	kindSymlink  kind = 'l'
	kindHardlink kind = 'h'
	kindSpecial  kind = 's'
)

// member is what the checks need to know of an archive's entry. It is stored, so its JSON names are fixed.
type member struct {
	Name string `json:"n"` // as the archive spells it
	Kind kind   `json:"k"`
}

// path returns the member's place below the target, without its first strip parts; "" if none is left.
func (m member) path(strip int) string {
	parts := strings.FieldsFunc(m.Name, func(r rune) bool { return r == '/' })
	if clean := path.Clean(strings.Join(parts[min(strip, len(parts)):], "/")); clean != "." {
		return clean
	}
	return ""
}

// entry is a member with all that extracting it takes.
type entry struct {
	member
	mode        fs.FileMode // 0 if the archive does not say
	modified    time.Time
	target      string // of a tar's link; a zip's is its content
	user, group string
	uid, gid    int
	owned       bool
	encrypted   bool
	open        func() (io.Reader, error)
}

// reader reads one archive.
type reader struct {
	file     *os.File
	format   string
	password string
}

func (r reader) each(ctx context.Context, visit func(entry) error) error {
	if _, err := r.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if r.format == "zip" {
		return r.eachInZip(ctx, visit)
	}
	content, release, err := r.decompress()
	defer release()
	for archive := tar.NewReader(localfs.Cancellable(ctx, content)); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, content) // the checksum of a compressed stream is at its end
			if errors.Is(err, gzip.ErrHeader) {
				return nil // padding after the stream
			}
			return err
		}
		if err == nil && header.Typeflag != tar.TypeXGlobalHeader {
			err = visit(tarEntry(header, archive))
		}
	}
	return err
}

func tarEntry(h *tar.Header, content io.Reader) entry {
	e := entry{
		member: member{strings.TrimSuffix(h.Name, "/"), kindSpecial}, mode: h.FileInfo().Mode() &^ fs.ModeType, modified: h.ModTime, target: h.Linkname,
		user: h.Uname, group: h.Gname, uid: h.Uid, gid: h.Gid, owned: true, open: func() (io.Reader, error) { return content, nil },
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		e.Kind = kindFile
	case tar.TypeDir:
		e.Kind = kindDir
	case tar.TypeSymlink:
		e.Kind = kindSymlink
	case tar.TypeLink:
		e.Kind = kindHardlink
	}
	return e
}

// maxWindow is the most memory that a zstd stream may ask for. It allows what zstd --long=30 makes.
const maxWindow = 1 << 30

// decompress goes by the content, since names lie.
func (r reader) decompress() (content io.Reader, release func(), err error) {
	buffered := bufio.NewReaderSize(r.file, 256<<10)
	magic, _ := buffered.Peek(6) // a shorter file is no archive, as the tar reader will say
	starts := func(prefix string) bool { return strings.HasPrefix(string(magic), prefix) }
	content, release = buffered, func() {}
	switch {
	case starts("\x1f\x8b"):
		content, err = gzip.NewReader(buffered)
	case starts("BZh"):
		content = bzip2.NewReader(buffered)
	case starts("\xfd7zXZ"):
		content, err = xz.NewReader(buffered)
	case starts("\x5d\x00\x00"):
		content, err = lzma.NewReader(buffered)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"): // pzstd starts with a frame to skip
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			content, release = decoder, decoder.Close
		}
	}
	return content, release, err
}

var errNoPassword = errors.New("it is password-protected, but no password was specified. Please set the 'password' argument.")

func (r reader) eachInZip(ctx context.Context, visit func(entry) error) error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(r.file, info.Size())
	if err != nil {
		return err
	}
	for _, f := range archive.File {
		const encrypted, madeOnUnix, madeOnMac = 1, 3, 19
		e := entry{member: member{f.Name, kindFile}, modified: f.Modified, open: func() (io.Reader, error) { return f.Open() }}
		if system := f.CreatorVersion >> 8; system == madeOnUnix || system == madeOnMac {
			e.mode = f.Mode().Perm()
		}
		if f.Mode().IsDir() {
			e.Kind = kindDir
		} else if f.Mode()&fs.ModeSymlink != 0 {
			e.Kind = kindSymlink
		}
		e.encrypted = f.Flags&encrypted != 0
		if e.encrypted {
			e.open = func() (io.Reader, error) { return decrypt(f, r.password) }
		}
		if err := cmp.Or(context.Cause(ctx), visit(e)); err != nil {
			return err
		}
	}
	return nil
}
