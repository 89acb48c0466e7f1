package localfs

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"salt/state/account"
	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

// idCache remembers a job's look-ups in one database for as long as its file stays the same.
type idCache struct {
	mu      sync.Mutex
	version files.Identity
	ids     map[string]int
}

type accountCaches struct{ users, groups idCache }

func (c *idCache) lookup(database, name string, find func() (int, error)) (int, bool) {
	var version files.Identity
	if info, err := os.Stat(database); err == nil {
		version = files.IdentityOf(info)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ids == nil || version != c.version {
		c.ids, c.version = map[string]int{}, version
	}
	if id, ok := c.ids[name]; ok {
		return id, true
	}
	settled := version.Settled()
	id, err := find()
	if err != nil {
		number, err := strconv.ParseUint(name, 10, 32)
		return int(number), err == nil
	}
	if settled {
		c.ids[name] = id
	}
	return id, true
}

// UserID returns the uid of a user's name, or a number as it is.
func UserID(env *function.Env, name string) (int, bool) {
	if name == "root" {
		return 0, true
	}
	return function.Instance[accountCaches](env.Memo).users.lookup("/etc/passwd", name, func() (int, error) {
		user, err := account.LookupUser(name)
		return user.UID, err
	})
}

// GroupID returns the gid of a group's name, or a number as it is.
func GroupID(env *function.Env, name string) (int, bool) {
	return function.Instance[accountCaches](env.Memo).groups.lookup("/etc/group", name, func() (int, error) {
		group, err := account.LookupGroup(name)
		return group.GID, err
	})
}

// UserName returns the name of a uid, or the number if it has none.
func UserName(uid int) value.Value {
	if user, err := account.LookupUser(strconv.Itoa(uid)); err == nil {
		return user.Name
	}
	return uid
}

// GroupName returns the name of a gid, or the number if it has none.
func GroupName(gid int) value.Value {
	if group, err := account.LookupGroup(strconv.Itoa(gid)); err == nil {
		return group.Name
	}
	return gid
}

// OrSelf fills in the user that this process runs as, and the user's own group.
func (o Owner) OrSelf() Owner {
	if runtime.GOOS == "windows" {
		return o
	}
	if !value.Truthy(o.User) && o.User != 0 {
		o.User = UserName(os.Geteuid())
	}
	if !value.Truthy(o.Group) && o.Group != 0 {
		user, _ := account.LookupUser(value.Str(o.User)) // Resolve reports an unknown user
		o.Group = GroupName(user.GID)
	}
	return o
}

// Path is a path argument, in which a leading ~ or ~user stands for a home.
type Path string

// Bind implements bind.Binder.
func (p *Path) Bind(v value.Value) error {
	if *p = ""; v != nil {
		*p = Path(ExpandUser(value.Str(v)))
	}
	return nil
}

// ExpandUser is Python's os.path.expanduser.
func ExpandUser(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, key := "", name
	if name == "" {
		home, key = os.Getenv("HOME"), strconv.Itoa(os.Geteuid())
	}
	if home == "" {
		user, err := account.LookupUser(key)
		if err != nil {
			return path
		}
		home = user.Home
	}
	if rest := path[1+len(name):]; rest != "" {
		return strings.TrimSuffix(home, "/") + rest
	}
	return home
}
