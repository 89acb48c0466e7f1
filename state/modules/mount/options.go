package mount

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/store"
)

// unseen are the options, and the keys of options, that the kernel never shows, or that the two ends agree on.
const unseen = "defaults auto noauto user nouser users owner group nofail _netdev nobootwait loop bind rbind remount " +
	"comment bg fg intr nointr retry actimeo port password pass credentials secret secretfile guest reconnect " +
	"delay_connect nonempty transform_symlinks direct-io-mode backup-volfile-servers sloppy offset sizelimit " +
	"silent loud shared rshared private rprivate slave rslave unbindable runbindable"

// certain are the options, and the keys of options, whose every spelling we know. A remount may pass over one.
const certain = "ro rw nosuid nodev noexec noatime nodiratime relatime strictatime sync async " +
	"exec suid dev atime diratime nosymfollow mode uid gid size nr_inodes vers nfsvers hidepid subvol"

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// opposite returns, for an option that is a default and so may not be shown, what the kernel shows in its absence.
func opposite(option string) []string {
	switch option {
	case "async":
		return []string{"sync"}
	case "strictatime":
		return []string{"relatime", "noatime"}
	case "norelatime", "nomand", "nolazytime", "noiversion", "nodiscard":
		return []string{option[2:]}
	case "exec", "suid", "dev", "atime", "diratime", "symfollow", "acl", "user_xattr", "barrier", "ac", "cto", "lock":
		return []string{"no" + option}
	}
	return nil
}

// spelled returns an option in the kernel's words.
func spelled(option string) string {
	switch option {
	case "tcp", "udp":
		return "proto=" + option
	case "uquota":
		return "usrquota"
	case "gquota":
		return "grpquota"
	case "pquota":
		return "prjquota"
	}
	if version, ok := strings.CutPrefix(option, "nfsvers="); ok {
		return "vers=" + version
	}
	return option
}

// shows reports whether an option is in force, or cannot be told.
func (m *active) shows(env *function.Env, option string) bool {
	current := m.allOptions()
	inForce := func(other string) bool { return slices.Contains(current, other) }
	key, wanted, hasValue := strings.Cut(spelled(option), "=")
	switch {
	case inForce(option), inForce(spelled(option)), among(unseen, key), strings.HasPrefix(strings.ToLower(key), "x-"):
		return true
	case opposite(option) != nil:
		return !slices.ContainsFunc(opposite(option), inForce)
	}
	at := slices.IndexFunc(current, func(other string) bool { return strings.HasPrefix(other, key+"=") })
	switch {
	case at < 0:
		return hasValue && m.mayOmit(key, canonical(env, key, wanted))
	case !hasValue: // as "discard" is shown as "discard=async"
		return true
	}
	return satisfies(key, canonical(env, key, current[at][len(key)+1:]), canonical(env, key, wanted))
}

// mayOmit reports a value that the kernel would leave out for being the default.
func (m *active) mayOmit(key, text string) bool {
	switch {
	case key == "hidepid":
		return text == "off"
	case m.Type == "tmpfs":
		return among("mode=1777 uid=0 gid=0 huge=never", key+"="+text) || strings.HasSuffix(text, "%")
	}
	return true
}

// satisfies reports whether the value shown is the one wanted, or one that it leaves open.
func satisfies(key, shown, wanted string) bool {
	switch key {
	case "vers":
		return wanted == "default" || strings.HasPrefix(shown+".", wanted+".") || wanted == shown+".0"
	case "compress", "compress-force":
		return strings.HasPrefix(shown+":", wanted+":")
	case "rsize", "wsize": // the server may lower them
		limit, _ := strconv.Atoi(wanted)
		agreed, _ := strconv.Atoi(shown)
		return agreed <= limit
	}
	return shown == wanted || strings.HasSuffix(wanted, "%")
}

func canonical(env *function.Env, key, text string) string {
	number, known := 0, false
	switch key {
	case "uid":
		number, known = localfs.UserID(env, text)
	case "gid":
		number, known = localfs.GroupID(env, text)
	case "size":
		number, known = scaled(text)
		number = (number + os.Getpagesize() - 1) / os.Getpagesize()
	case "nr_inodes", "rsize", "wsize", "logbsize", "allocsize":
		number, known = scaled(text)
	case "mode", "umask", "fmask", "dmask", "file_mode", "dir_mode", "ptmxmode":
		return strings.TrimLeft(text, "0")
	case "subvol":
		return strings.Trim(text, "/")
	case "hidepid":
		return cmp.Or(map[string]string{"0": "off", "1": "noaccess", "2": "invisible", "4": "ptraceable"}[text], text)
	}
	if known {
		return strconv.Itoa(number)
	}
	return strings.Trim(text, `"`)
}

// scaled reads a number that may end in k, m, g or t.
func scaled(text string) (int, bool) {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "kmgt")
	number, err := strconv.Atoi(digits)
	if len(digits) < len(text) {
		number <<= 10 * (1 + strings.IndexByte("kmgt", text[len(digits)]))
	}
	return number, err == nil
}

// A file system may spell an option in a way that no table here knows. So we note what the kernel
// showed right after it accepted a list of options, and later take that same showing for that list.

func notePath(env *function.Env, point string) string {
	return filepath.Join(env.CacheDir, "mounts", fmt.Sprintf("%x", sha256.Sum256([]byte(point))))
}

func noteOf(wanted entry, current *active) []byte {
	return []byte(wanted.line() + "\n" + strings.Join(current.allOptions(), ",") + "\n")
}

func noteAccepted(env *function.Env, wanted entry) {
	current, err := mountedAt(wanted.point)
	if current == nil || err != nil {
		return
	}
	path := notePath(env, wanted.point)
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		err = store.WriteFile(path, fmt.Appendf(nil, "%x", sha256.Sum256(noteOf(wanted, current))), 0o600)
	}
	if err != nil {
		env.Log.Warn("could not note the options of a mount", "path", wanted.point, "error", err)
	}
}

// wasAccepted compares digests, since options may hold a password.
func wasAccepted(env *function.Env, wanted entry, current *active) bool {
	noted, _ := os.ReadFile(notePath(env, wanted.point))
	return string(noted) == fmt.Sprintf("%x", sha256.Sum256(noteOf(wanted, current)))
}
