// Package account looks up users and groups without cgo. It reads /etc/passwd
// and /etc/group afresh on every call, and asks getent about the rest, so that
// accounts from LDAP or SSSD are found too. Callers cache for as long as suits them.
// If getent hangs or breaks, that is an error of its own, and never "does not exist".
package account

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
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
	fields, err := lookup("passwd", 7, nameOrID)
	if err != nil {
		return User{}, fmt.Errorf("looking up user '%s': %w", nameOrID, err)
	}
	if fields == nil {
		return User{}, fmt.Errorf("user '%s' %w", nameOrID, errUnknown)
	}
	return parseUser(fields), nil
}

// LookupGroup finds a group by name, or failing that by number.
func LookupGroup(nameOrID string) (Group, error) {
	fields, err := lookup("group", 4, nameOrID)
	if err != nil {
		return Group{}, fmt.Errorf("looking up group '%s': %w", nameOrID, err)
	}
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

// ListUsers lists every user that the system will enumerate.
func ListUsers() ([]User, error) { return list("passwd", 7, parseUser) }

// Users is ListUsers for a caller that is content with the local ones if getent fails.
func Users() []User {
	users, _ := ListUsers()
	return users
}

// ListGroups lists every group that the system will enumerate.
func ListGroups() ([]Group, error) { return list("group", 4, parseGroup) }

// Groups is ListGroups for a caller that is content with the local ones if getent fails.
func Groups() []Group {
	groups, _ := ListGroups()
	return groups
}

// GroupIDs is Memberships for a caller to whom too few groups are the safe answer.
func GroupIDs(user User) []int {
	ids, _ := Memberships(user)
	return ids
}

// Memberships returns the user's primary group, then the others that it belongs to.
func Memberships(user User) ([]int, error) {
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
	answer, err := getent("group", "initgroups", user.Name)
	// The name comes first, and may hold spaces and digits.
	for word := range strings.FieldsSeq(strings.TrimPrefix(answer, user.Name)) {
		if gid, err := strconv.Atoi(word); err == nil {
			add(gid)
		}
	}
	return ids, err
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

// lookup returns nil for a key that is unknown.
func lookup(database string, width int, key string) ([]string, error) {
	if key == "" {
		return nil, nil
	}
	local := records(read(database), width)
	for _, column := range []int{0, 2} {
		if i := slices.IndexFunc(local, func(f []string) bool { return f[column] == key }); i >= 0 {
			return local[i], nil
		}
	}
	// getent reads "+0", " 0" or a number past 32 bits as an id, and would answer with root.
	_, notNumber := strconv.ParseInt(strings.TrimSpace(key), 10, 64)
	if !errors.Is(notNumber, strconv.ErrSyntax) && !isID(key) {
		return nil, nil
	}
	// SSSD and winbind answer with the canonical spelling, which need not be the one asked for.
	answer, err := getent(database, database, key)
	if found := records(answer, width); len(found) > 0 {
		return found[0], err
	}
	return nil, err
}

func list[T any](database string, width int, parse func([]string) T) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	answer, err := getent(database, database)
	for _, fields := range records(read(database)+"\n"+answer, width) {
		if !seen[fields[0]] {
			seen[fields[0]] = true
			all = append(all, parse(fields))
		}
	}
	return all, err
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
	if runtime.GOOS == "windows" { // where any user could make \etc
		return ""
	}
	text, _ := os.ReadFile("/etc/" + name) // a missing file holds nothing
	return string(text)
}

// FindUser is LookupUser for a caller that must not take a number for an id,
// and for whom a user that does not exist is no error.
func FindUser(name string) (user User, exists bool, err error) {
	user, err = LookupUser(name)
	if errors.Is(err, errUnknown) || err == nil && user.Name != name && isID(name) {
		return User{}, false, nil
	}
	return user, err == nil, err
}

// FindGroup is FindUser for a group.
func FindGroup(name string) (group Group, exists bool, err error) {
	group, err = LookupGroup(name)
	if errors.Is(err, errUnknown) || err == nil && group.Name != name && isID(name) {
		return Group{}, false, nil
	}
	return group, err == nil, err
}

// UserNamed is FindUser for a caller that treats a failed look-up as it does an unknown user.
func UserNamed(name string) (User, bool) {
	user, exists, _ := FindUser(name)
	return user, exists
}

// GroupNamed is UserNamed for a group.
func GroupNamed(name string) (Group, bool) {
	group, exists, _ := FindGroup(name)
	return group, exists
}
