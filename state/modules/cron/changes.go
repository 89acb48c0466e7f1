package cron

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"salt/state/linefile"
)

// job is what is wanted of a job. A nil comment leaves the job's own alone.
type job item

func (j job) check() error {
	for _, field := range j.schedule {
		if len(strings.Fields(field)) != 1 || strings.TrimSpace(field) != field {
			return fmt.Errorf("%q is not a field of a cron schedule", field)
		}
	}
	if j.kind == special && !strings.HasPrefix(j.schedule[0], "@") {
		return fmt.Errorf("special must be a word such as @daily, not %q", j.schedule[0])
	}
	return linefile.OneLine(j.command, j.identifier)
}

// names reports whether it is this job: by its identifier if it has one, and else by its command.
func (j job) names(it item) bool {
	if it.identifier != "" {
		// Salt writes a comment that holds the mark as it is, so that the rest of it precedes the identifier.
		return it.identifier == j.identifier || strings.HasSuffix(it.identifier, " "+identifierMark+j.identifier)
	}
	return it.kind >= timed && it.command == j.command
}

// settle picks a time where the field asks for a random one, keeping old if that will do.
func settle(field int, wanted, old string) string {
	low, high := [...]int{0, 0, 1, 1, 0}[field], [...]int{59, 23, 28, 12, 6}[field]
	if from, to, ranged := strings.Cut(wanted, ":"); ranged {
		a, errA := strconv.Atoi(from)
		b, errB := strconv.Atoi(to)
		if errA != nil || errB != nil || min(a, b) < 0 || max(a, b) > 59 {
			return wanted // for crontab to refuse
		}
		low, high = min(a, b), max(a, b)
		if n, err := strconv.Atoi(old); err == nil && low <= n && n <= high {
			return old
		}
	} else if wanted != "random" {
		return wanted
	} else if old != "*" {
		return old
	}
	return strconv.Itoa(low + rand.IntN(high-low+1))
}

func (j job) set(t *table) effect {
	at := slices.IndexFunc(t.items, j.names)
	var old item
	if at >= 0 {
		old = t.items[at]
	}
	it := item(j)
	it.schedule = slices.Clone(j.schedule)
	for i := range it.schedule {
		previous := "*"
		if old.kind == timed {
			previous = old.schedule[i]
		}
		it.schedule[i] = settle(i, strings.ToLower(j.schedule[i]), previous)
	}
	if it.comment == nil {
		it.comment = old.comment
	}
	it.render()
	if old.render(); at >= 0 && sameLines(old.lines, it.lines) {
		return alreadyPresent
	}
	if t.put(at, it); at >= 0 {
		return updated
	}
	return added
}

func sameLines(a, b []string) bool {
	return slices.EqualFunc(a, b, func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) })
}

// remove takes the job out, if its schedule agrees with the fields of j's that are not "".
func (j job) remove(t *table) effect {
	return removeFrom(t, func(it item) bool {
		for i, field := range j.schedule {
			if field != "" && (it.kind != j.kind || it.schedule[i] != field) {
				return false
			}
		}
		return j.names(it)
	})
}

func removeFrom(t *table, unwanted func(item) bool) effect {
	before := len(t.items)
	if t.items = slices.DeleteFunc(t.items, unwanted); len(t.items) == before {
		return alreadyAbsent
	}
	return removed
}

// setting is what is wanted of a variable.
type setting struct{ name, value string }

func (s setting) check() error {
	if s.name == "" || strings.ContainsAny(s.name, " \t=#@") {
		return fmt.Errorf("%q is not the name of a variable", s.name)
	}
	return linefile.OneLine(s.name, s.value)
}

func (s setting) names(it item) bool { return it.kind == variable && it.name == s.name }

func (s setting) set(t *table) effect {
	if s.value = strings.TrimSpace(s.value); s.value == "" {
		s.value = `""`
	}
	at := slices.IndexFunc(t.items, s.names)
	if at >= 0 && t.items[at].value == s.value {
		return alreadyPresent
	}
	if t.put(at, parseLine(s.name+"="+s.value)); at >= 0 {
		return updated
	}
	return added
}

func (s setting) remove(t *table) effect { return removeFrom(t, s.names) }
