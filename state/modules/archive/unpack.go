package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/store"
)

// refuseEscapes fails for an archive that names a path outside its target, or that would write through its own symlink.
func refuseEscapes(members []member, strip int) error {
	links := map[string]bool{}
	for _, m := range members {
		if m.Kind == kindSymlink {
			links[m.path(strip)] = true
		}
	}
	for _, m := range members {
		if slices.Contains(strings.Split(filepath.ToSlash(m.Name), "/"), "..") {
			return fmt.Errorf("its member '%s' would be written outside the target", m.Name)
		}
		for dir := path.Dir(m.path(strip)); dir != "."; dir = path.Dir(dir) {
			if links[dir] {
				return fmt.Errorf("its member '%s' would be written through its symlink '%s'", m.Name, dir)
			}
		}
	}
	return nil
}

// unpacker writes entries below root, which no name or link can make it leave.
type unpacker struct {
	env       *function.Env
	root      *os.Root
	keepModes bool
	excluded  []string
	folders   []entry
	ids       map[account]int
}

type account struct {
	name  string
	group bool
}

func (u *unpacker) unpack(ctx context.Context, from reader) error {
	u.ids = map[account]int{}
	if err := from.each(ctx, u.place); err != nil {
		return err
	}
	// Folders come last, since filling one changes its time, and its mode may forbid that.
	for _, e := range slices.Backward(u.folders) {
		if err := u.dress(e.path(0), e); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) place(e entry) error {
	name := e.path(0)
	if slices.Contains(u.excluded, e.Name) {
		return nil
	}
	if name == "" {
		return nil // the target itself keeps its owner and mode
	}
	if err := u.root.MkdirAll(path.Dir(name), 0o777&^localfs.Umask(u.env)); err != nil {
		return err
	}
	if e.Kind == kindDir {
		u.folders = append(u.folders, e)
		return u.root.MkdirAll(name, 0o700)
	}
	// Through a draft, so that a member cut short is never taken for one that is present.
	draft := path.Join(path.Dir(name), ".salt-"+rand.Text()[:12])
	err := u.create(draft, e)
	if err == nil && e.Kind != kindHardlink {
		err = u.dress(draft, e)
	}
	if err == nil {
		err = u.root.Rename(draft, name)
	}
	if err != nil || e.Kind == kindHardlink { // renaming onto the same file does nothing
		_ = u.root.Remove(draft)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.Name, err)
	}
	return nil
}

func (u *unpacker) create(name string, e entry) error {
	switch {
	case e.Kind == kindSpecial:
		return fmt.Errorf("devices and pipes are not supported; set 'options' to have tar extract them")
	case e.Kind == kindHardlink:
		return u.root.Link(member{Name: e.target}.path(0), name)
	case e.Kind == kindSymlink && e.target != "":
		return u.root.Symlink(e.target, name)
	}
	content, err := e.open()
	if err != nil {
		return err
	}
	if e.Kind == kindSymlink {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if err != nil {
			return err
		}
		return u.root.Symlink(string(target), name)
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(files.Copy(file, content), store.CloseWritten(file))
}

// dress gives a path the owner, mode and time of its entry. As with tar, only root keeps owners.
func (u *unpacker) dress(name string, e entry) error {
	if e.owned && os.Geteuid() == 0 {
		if err := u.root.Lchown(name, u.id(account{e.user, false}, e.uid), u.id(account{e.group, true}, e.gid)); err != nil {
			return err
		}
	}
	if e.Kind == kindSymlink {
		return nil
	}
	mode := e.mode
	if !e.owned && (mode == 0 || !u.keepModes) {
		if mode = 0o666; e.Kind == kindDir {
			mode = fs.ModePerm
		}
		mode &^= localfs.Umask(u.env)
	}
	return cmp.Or(u.root.Chmod(name, mode), u.root.Chtimes(name, time.Time{}, e.modified))
}

// id prefers the local account of that name, and looks each name up once.
func (u *unpacker) id(who account, number int) int {
	id, asked := u.ids[who]
	if !asked {
		find, known := localfs.UserID, false
		if who.group {
			find = localfs.GroupID
		}
		if id, known = find(u.env, who.name); !known {
			id = -1
		}
		u.ids[who] = id
	}
	if id < 0 {
		return number
	}
	return id
}

// tarArguments reads the "options" argument: a first word without a dash is tar's old-style flags.
func tarArguments(options string) (argv []string, strip int, err error) {
	words, err := proc.Split(options)
	flags := "xv"
	for i, word := range words {
		option, number, _ := strings.Cut(word, "=")
		switch {
		case i == 0 && !strings.HasPrefix(word, "-"):
			flags += strings.NewReplacer("x", "", "f", "", "v", "").Replace(word)
		case word != "-v" && word != "--verbose":
			argv = append(argv, word)
		}
		if option == "--strip" || option == "--strip-components" {
			if number == "" && i+1 < len(words) {
				number = words[i+1]
			}
			if strip, err = strconv.Atoi(number); err != nil || strip < 0 {
				return nil, 0, fmt.Errorf("%s needs a number", option)
			}
		}
	}
	return append([]string{"tar", flags}, argv...), strip, err
}

// isReshaping reports an option of tar's that renames members or leaves some out.
func isReshaping(word string) bool {
	prefixes := []string{"--trans", "--xform", "--exclude", "--wildcards", "--one-top", "--files-from", "-X", "-T"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

// refuseRedirects keeps a tool, which follows any link, from writing through one that leaves root.
func refuseRedirects(root *os.Root, members []member) error {
	checked := map[string]bool{}
	for _, m := range members {
		if dir := path.Dir(m.Name); !checked[dir] {
			if _, err := root.Stat(dir); err != nil && !localfs.Absent(err) {
				return err
			}
			checked[dir] = true
		}
	}
	return nil
}
