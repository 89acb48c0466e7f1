// Package account looks up users and groups without cgo. It reads /etc/passwd
// and /etc/group afresh on every call, and asks getent about the rest, so that
// accounts from LDAP or SSSD are found too. Callers cache for as long as suits them.
package account

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// errUnknown reports a user or group that does not exist.
var errUnknown = errors.New("does not exist")

// User is one line of the passwd database.
type User struct {
	Name, Password string
	UID, GID       int
	Gecos          string
	Home, Shell    string
}

// Group is one line of the group database.
type Group struct {
	Name, Password string
	GID            int
	Members        []string
}

// LookupUser finds a user by name, or failing that by number.
func LookupUser(nameOrID string) (User, error) {
	fields := lookup("passwd", 7, nameOrID)
	if fields == nil {
		return User{}, fmt.Errorf("user '%s' %w", nameOrID, errUnknown)
	}
	return parseUser(fields), nil
}

// LookupGroup finds a group by name, or failing that by number.
func LookupGroup(nameOrID string) (Group, error) {
	fields := lookup("group", 4, nameOrID)
	if fields == nil {
		return Group{}, fmt.Errorf("group '%s' %w", nameOrID, errUnknown)
	}
	return parseGroup(fields), nil
}

// UserName returns the name of a uid, or the number as text if it has none.
func UserName(uid int) string {
	if user, err := LookupUser(strconv.Itoa(uid)); err == nil {
		return user.Name
	}
	return strconv.Itoa(uid)
}

// Users lists every user that the system will enumerate.
func Users() []User { return list("passwd", 7, parseUser) }

// Groups lists every group that the system will enumerate.
func Groups() []Group { return list("group", 4, parseGroup) }

// GroupIDs returns the user's primary group, then the others that it belongs to.
func GroupIDs(user User) []int {
	ids := []int{user.GID}
	add := func(gid int) {
		if !slices.Contains(ids, gid) {
			ids = append(ids, gid)
		}
	}
	for _, fields := range records(read("group"), 4) {
		if group := parseGroup(fields); slices.Contains(group.Members, user.Name) {
			add(group.GID)
		}
	}
	for i, word := range strings.Fields(getent("group", "initgroups", user.Name)) {
		if gid, err := strconv.Atoi(word); i > 0 && err == nil {
			add(gid)
		}
	}
	return ids
}

func parseUser(f []string) User {
	uid, _ := strconv.Atoi(f[2])
	gid, _ := strconv.Atoi(f[3])
	return User{Name: f[0], Password: f[1], UID: uid, GID: gid, Gecos: f[4], Home: f[5], Shell: f[6]}
}

func parseGroup(f []string) Group {
	gid, _ := strconv.Atoi(f[2])
	return Group{Name: f[0], Password: f[1], GID: gid, Members: strings.FieldsFunc(f[3], func(r rune) bool { return r == ',' })}
}

func lookup(database string, width int, key string) []string {
	if key == "" {
		return nil
	}
	find := func(text string) []string {
		all := records(text, width)
		for _, column := range []int{0, 2} {
			if i := slices.IndexFunc(all, func(f []string) bool { return f[column] == key }); i >= 0 {
				return all[i]
			}
		}
		return nil
	}
	if fields := find(read(database)); fields != nil {
		return fields
	}
	return find(getent(database, database, key))
}

func list[T any](database string, width int, parse func([]string) T) []T {
	var all []T
	seen := map[string]bool{}
	for _, fields := range records(read(database)+"\n"+getent(database, database), width) {
		if !seen[fields[0]] {
			seen[fields[0]] = true
			all = append(all, parse(fields))
		}
	}
	return all
}

// records leaves out malformed lines, lest an id that is not a number be read as root's.
func records(text string, width int) [][]string {
	var all [][]string
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), ":")
		if len(fields) == width && line[0] != '#' && isID(fields[2]) && (width == 4 || isID(fields[3])) {
			all = append(all, fields)
		}
	}
	return all
}

func isID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

func read(name string) string {
	text, _ := os.ReadFile("/etc/" + name) // a missing file holds nothing
	return string(text)
}

// getent asks the system's name services, unless nsswitch.conf says that the database is only its file.
// It does not go through package proc, which needs this package to start a child as a user.
func getent(database, query string, keys ...string) string {
	if onlyFiles(database) {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "getent", append([]string{"--", query}, keys...)...).Output() // it fails for an unknown key
	return string(out)
}

func onlyFiles(database string) bool {
	for line := range strings.Lines(read("nsswitch.conf")) {
		if services, ok := strings.CutPrefix(line, database+":"); ok {
			return strings.TrimSpace(services) == "files"
		}
	}
	return false
}

// UserNamed is LookupUser for a caller that must not take a number for an id.
func UserNamed(name string) (User, bool) {
	user, err := LookupUser(name)
	return user, err == nil && (user.Name == name || !isID(name))
}

// GroupNamed is LookupGroup for a caller that must not take a number for an id.
func GroupNamed(name string) (Group, bool) {
	group, err := LookupGroup(name)
	return group, err == nil && (group.Name == name || !isID(name))
}
