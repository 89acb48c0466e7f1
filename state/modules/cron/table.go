package cron

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"salt/state/account"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
)

const (
	marker         = "# Lines below here are managed by Salt, do not edit"
	identifierMark = "SALT_CRON_IDENTIFIER:"
	disabledMark   = "#DISABLED#"
)

// kind is what an item is. Items of the last three kinds are added in this order.
type kind int

const (
	foreign kind = iota
	variable
	timed
	special
)

// item is a variable, a job with the comments above it, or a line that is neither.
type item struct {
	lines []string
	kind  kind

	name, value string // of a variable

	schedule   []string // five fields, or one such as @daily
	command    string
	comment    *string
	identifier string
	disabled   bool
}

// table is a crontab: the lines above the marker, which are never touched, and the items below it.
type table struct {
	above []string
	items []item
}

func parse(text string) *table {
	lines := linefile.Split(text)
	at := slices.Index(lines, marker)
	if at < 0 {
		return &table{above: lines}
	}
	t := &table{above: lines[:at]}
	var comments []string
	for _, line := range lines[at+1:] {
		it := parseLine(line)
		switch {
		case it.kind == foreign && strings.HasPrefix(line, "#"):
			comments = append(comments, line)
			continue
		case it.kind >= timed:
			it.annotate(comments)
		case len(comments) > 0:
			t.items = append(t.items, item{lines: comments})
		}
		t.items, comments = append(t.items, it), nil
	}
	t.items = append(t.items, item{lines: comments})
	return t
}

func parseLine(line string) item {
	it := item{lines: []string{line}}
	rest, disabled := strings.CutPrefix(line, disabledMark)
	rest = strings.TrimLeft(rest, " \t")
	if rest == "" || rest[0] == '#' {
		return it
	}
	if name, text, ok := strings.Cut(rest, "="); ok && len(strings.Fields(name)) == 1 && !disabled {
		it.kind, it.name, it.value = variable, strings.TrimSpace(name), strings.TrimSpace(text)
		return it
	}
	kind, fields := timed, 5
	if rest[0] == '@' {
		kind, fields = special, 1
	}
	for range fields {
		end := strings.IndexAny(rest, " \t")
		if end < 0 {
			return it
		}
		it.schedule, rest = append(it.schedule, rest[:end]), strings.TrimLeft(rest[end:], " \t")
	}
	it.kind, it.command, it.disabled = kind, rest, disabled
	return it
}

func (it *item) annotate(comments []string) {
	it.lines = append(comments, it.lines...)
	var texts []string
	for _, line := range comments {
		text, identifier, found := strings.Cut(strings.TrimPrefix(line[1:], " "), identifierMark)
		if found && identifier != "NO ID SET" {
			it.identifier = identifier
		}
		texts = append(texts, strings.TrimRight(text, " "))
	}
	if texts != nil {
		it.comment = new(strings.Join(texts, "\n"))
	}
}

// render sets a job's lines from its fields.
func (it *item) render() {
	var heading string
	if it.comment != nil && strings.TrimSpace(*it.comment) != "" {
		// The mark in a comment would be read as the start of the identifier.
		safe := strings.NewReplacer("\n", "\n# ", identifierMark, strings.Replace(identifierMark, ":", " :", 1))
		heading = " " + safe.Replace(strings.TrimRight(*it.comment, " \n"))
	}
	if it.identifier != "" {
		heading += " " + identifierMark + it.identifier
	}
	if it.lines = nil; heading != "" {
		it.lines = linefile.Split("#" + heading)
	}
	line := strings.Join(it.schedule, " ") + " " + it.command
	if it.disabled {
		line = disabledMark + line
	}
	it.lines = append(it.lines, line)
}

// put replaces the item at old, unless that is -1, by one at the end of those of its kind.
func (t *table) put(old int, it item) {
	if old >= 0 {
		t.items = slices.Delete(t.items, old, old+1)
	}
	at := slices.IndexFunc(t.items, func(other item) bool { return other.kind > it.kind })
	if at < 0 {
		// Loose comments at the end stay there, lest they be read as this job's.
		at = len(t.items)
	}
	for at > 0 && t.items[at-1].kind == foreign {
		at--
	}
	t.items = slices.Insert(t.items, at, it)
}

func (t *table) String() string {
	lines := append(slices.Clone(t.above), marker)
	for _, it := range t.items {
		lines = append(lines, it.lines...)
	}
	return linefile.Join(lines)
}

func crontab(user account.User, argument string) []string {
	if user.UID != 0 && user.UID == os.Geteuid() { // only root may name a user
		return []string{"crontab", argument}
	}
	return []string{"crontab", "-u", user.Name, argument}
}

// read fails on anything but a missing crontab, which it must not mistake for an empty one.
// A user who does not exist yet has none.
func read(ctx context.Context, env *function.Env, name string) (string, error) {
	user, exists, err := account.FindUser(name)
	if !exists {
		return "", err
	}
	text, err := env.Proc.Output(ctx, crontab(user, "-l")...)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && (strings.Contains(exit.Stderr, "no crontab") || strings.Contains(exit.Stderr, "No such file")) {
		return "", nil
	}
	return withoutHeading(text), err
}

// withoutHeading drops the three lines that some crontab programs put above what they install.
func withoutHeading(text string) string {
	parts := strings.SplitN(text, "\n", 4)
	if len(parts) == 4 && strings.HasPrefix(text, "# DO NOT EDIT THIS FILE - edit the master") {
		return parts[3]
	}
	return text
}

// peek reads a crontab from the spool of the system's own cron, without starting a program.
// It reports false unless it is sure where that is.
func peek(env *function.Env, name string) (text string, sure bool) {
	spool := map[string]string{
		"Debian": "/var/spool/cron/crontabs", "RedHat": "/var/spool/cron", "Suse": "/var/spool/cron/tabs",
	}[env.GrainText("os_family")]
	program := env.Proc.Which("crontab")
	user, exists := account.UserNamed(name)
	if spool == "" || !exists || env.Proc.Via != nil || program != "/usr/bin/crontab" && program != "/bin/crontab" {
		return "", false
	}
	text, err := localfs.ReadText(filepath.Join(spool, user.Name))
	return withoutHeading(text), err == nil || localfs.Absent(err) && localfs.IsDir(spool)
}

// readUnless asks the crontab program only if the spool does not show that there is nothing to do.
func readUnless(ctx context.Context, env *function.Env, name string, settled func(string) bool) (string, error) {
	if text, sure := peek(env, name); sure && settled(text) {
		return text, nil
	}
	return read(ctx, env, name)
}

func write(ctx context.Context, env *function.Env, name, text string) error {
	user, err := account.LookupUser(name)
	if err == nil {
		_, err = env.Proc.Check(ctx, proc.Command{Argv: crontab(user, "-"), Stdin: strings.NewReader(text)})
	}
	return err
}

// effect is what a change did to a table, in the words that Salt's functions return.
type effect string

const (
	alreadyPresent effect = "present"
	alreadyAbsent  effect = "absent"
	added          effect = "new"
	updated        effect = "updated"
	removed        effect = "removed"
)

func (e effect) isNone() bool { return e == alreadyPresent || e == alreadyAbsent }

type turn struct{ sync.Mutex }

func edit(ctx context.Context, env *function.Env, user string, change func(*table) effect) (effect, error) {
	mine := function.Instance[turn](&env.Shared)
	mine.Lock()
	defer mine.Unlock()
	text, err := read(ctx, env, user)
	if err != nil {
		return "", err
	}
	t := parse(text)
	done := change(t)
	if done.isNone() {
		return done, nil
	}
	return done, write(ctx, env, user, t.String())
}
