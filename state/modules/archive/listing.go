package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"salt/state/files"
	"salt/state/localfs"
	"salt/state/proc"
)

// place works out where the members end up, which the tool's options may change.
func (x *extraction) place(ctx context.Context) error {
	if x.Format == "tar" && x.reshapes {
		return x.placeByTar(ctx)
	}
	flatten := x.Format == "zip" && slices.ContainsFunc(x.tool, func(word string) bool {
		return strings.HasPrefix(word, "-") && strings.Contains(word, "j") && word != x.Password
	})
	for _, m := range x.members {
		name := m.path(x.strip)
		if flatten && m.Kind == kindDir || name == "" {
			continue
		}
		if flatten {
			name = path.Base(name)
		}
		x.placed = append(x.placed, member{name, m.Kind})
	}
	return nil
}

// placeByTar asks tar, which alone knows what its options rename and leave out.
func (x *extraction) placeByTar(ctx context.Context) error {
	if x.digest == x.last.Digest && x.last.Options == string(x.Options) && x.last.Placed != nil {
		x.placed = x.last.Placed
		return nil
	}
	file, err := x.env.Files.FetchPath(ctx, x.from.Location, x.from.Download)
	if err != nil {
		return x.from.Explain(err)
	}
	flags := "t" + strings.TrimPrefix(x.tool[1], "xv")
	argv := slices.Concat([]string{"tar", flags}, x.tool[2:],
		[]string{"--show-transformed-names", "--quoting-style=c", "-f", file})
	children := x.env.Proc
	children.User = "" // the cache is ours alone
	result, err := children.Check(ctx, proc.Command{Argv: argv, Dir: "/", Env: []string{"LC_ALL=C"}})
	if err != nil {
		return fmt.Errorf("Cannot list %s with these options, which needs GNU tar: %w", x.from.Location, err)
	}
	for line := range strings.Lines(result.Stdout) {
		quoted, isFolder := strings.CutSuffix(strings.TrimSpace(line), "/")
		name, err := strconv.Unquote(quoted)
		if err != nil {
			return fmt.Errorf("Cannot read tar's listing of %s: %.80q", x.from.Location, line)
		}
		m := member{name, kindHardlink} // which stands for anything but a folder
		if isFolder || strings.HasSuffix(name, "/") {
			m.Kind = kindDir
		}
		if m.Name = m.path(0); m.Name != "" {
			x.placed = append(x.placed, m)
		}
	}
	return nil
}

// topsOf returns the top-level names of members, and whether they are just one folder, apart from symlinks.
func topsOf(members []member, strip int) (names []string, oneFolder bool) {
	seen, folders, others := map[string]bool{}, 0, 0
	for _, m := range members {
		top, _, nested := strings.Cut(m.path(strip), "/")
		if top == "" || seen[top] {
			continue
		}
		seen[top], names = true, append(names, top)
		if nested || m.Kind == kindDir {
			folders++
		} else if m.Kind != kindSymlink {
			others++
		}
	}
	return names, folders <= 1 && others == 0
}

// inspect finds the members that are missing, and the paths that are of another type.
func (x *extraction) inspect() (missing bool, misfits []string, err error) {
	for _, m := range x.placed {
		info, err := os.Lstat(x.Name + m.Name)
		switch {
		case localfs.Absent(err):
			missing = true
		case err != nil:
			return false, nil, err
		case info.IsDir() != (m.Kind == kindDir),
			m.Kind != kindHardlink && (info.Mode()&os.ModeSymlink != 0) != (m.Kind == kindSymlink):
			misfits = append(misfits, m.Name)
		}
	}
	return missing, misfits, nil
}

var errDiffers = errors.New("a file differs")

// differs reports whether any file that is in place has other content than the archive's.
func (x *extraction) differs(ctx context.Context) (bool, error) {
	if x.reshapes {
		return true, nil // which file is which member cannot be told
	}
	archive, err := x.open(ctx)
	if err != nil {
		return false, err
	}
	defer archive.file.Close()
	err = archive.each(ctx, func(e entry) error {
		if e.Kind != kindFile || e.path(x.strip) == "" {
			return nil
		}
		var content io.Reader
		if content, err = e.open(); err != nil {
			return err
		}
		want, err := files.Hash(content, files.SHA256)
		if err != nil {
			return err
		}
		if got, _ := files.HashFile(x.Name+e.path(x.strip), files.SHA256); got != want {
			return errDiffers
		}
		return nil
	})
	if errors.Is(err, errDiffers) {
		return true, nil
	}
	return false, err
}
