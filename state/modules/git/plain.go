package git

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/account"
	"salt/state/linefile"
	"salt/state/localfs"
)

// So that a run with nothing to do starts git less often, HEAD and the settings are read here where they are in
// their plainest form. Anything else is left to git.

// plainLines returns nothing if git would look elsewhere, or the file cannot be read.
func (r repository) plainLines(path ...string) []string {
	variables := r.env.Proc.Environ.All()
	moved := func(name string) bool { return variables[name] != "" }
	redirections := []string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_COUNT"}
	if r.env.Proc.Via != nil || slices.ContainsFunc(redirections, moved) {
		return nil
	}
	lines, _ := linefile.Read(filepath.Join(path...))
	return lines
}

// detachedAt returns the commit of a HEAD that is plainly on no branch, or "".
func (r repository) detachedAt() string {
	const sha1, sha256 = 40, 64
	head := strings.Join(r.plainLines(r.dir, ".git", "HEAD"), "\n")
	if len(head) != sha1 && len(head) != sha256 || strings.Trim(head, "0123456789abcdef") != "" {
		return ""
	}
	return head
}

// globalValues is plainValues for the user's own settings.
func (r repository) globalValues(key string) []string {
	home, _ := r.env.Proc.Environ.Lookup("HOME")
	if name := cmp.Or(r.user, r.env.Proc.User); name != "" {
		user, _ := account.UserNamed(name)
		home = user.Home
	}
	xdg, _ := r.env.Proc.Environ.Lookup("XDG_CONFIG_HOME")
	if !filepath.IsAbs(home) || localfs.Exists(filepath.Join(cmp.Or(xdg, home+"/.config"), "git", "config")) {
		return nil
	}
	return plainValues(r.plainLines(home, ".gitconfig"), key)
}

// plainValues returns nil for a key that is not set, and for a file whose meaning depends on quotes, escapes or includes.
func plainValues(lines []string, key string) (values []string) {
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if first < 0 {
		return nil
	}
	wanted, section := strings.ToLower(key[:first])+key[first:last]+strings.ToLower(key[last:]), ""
	for _, line := range lines {
		line = strings.Trim(line, " \t")
		name, text, assigns := strings.Cut(line, "=")
		name = strings.ToLower(strings.TrimRight(name, " \t"))
		switch text = strings.TrimLeft(text, " \t"); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			if section = plainSection(line); section == "" || strings.HasPrefix(section, "include") {
				return nil
			}
		case !assigns || !isWord(name) || strings.HasSuffix(line, `\`):
			return nil
		case section+"."+name != wanted:
		case strings.ContainsAny(text, "\"\\#;\t\r\v\f\x00"):
			return nil
		default:
			values = append(values, text)
		}
	}
	return values
}

// plainSection reads `[remote "origin"]` as "remote.origin", and is "" for any other form.
func plainSection(line string) string {
	if name, closed := strings.CutSuffix(line[1:], "]"); closed && isWord(name) {
		return strings.ToLower(name)
	}
	name, rest, _ := strings.Cut(line[1:], ` "`)
	subsection, closed := strings.CutSuffix(rest, `"]`)
	if !closed || !isWord(name) || strings.ContainsAny(subsection, `"\`) {
		return ""
	}
	return strings.ToLower(name) + "." + subsection
}

func isWord(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
