package user

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/value"
)

// work is what an account lacks.
type work struct {
	amiss    *value.Dict // in Salt's terms
	options  []string    // for usermod
	newHome  string
	password passwordWork
}

// groupID returns -1 for a name that no group has.
func groupID(nameOrID string) int {
	if gid, err := strconv.Atoi(nameOrID); err == nil {
		return gid
	}
	if g, ok := account.GroupNamed(nameOrID); ok {
		return g.GID
	}
	return -1
}

func (a presentArgs) workFor(ctx context.Context, u account.User) (w work, err error) {
	w.amiss = value.NewDict()
	change := func(key, option, want string, differs bool) {
		if want != "" && differs {
			w.amiss.Set(key, want)
			w.options = append(w.options, option, want)
		}
	}
	if change("uid", "-u", a.UID, a.UID != strconv.Itoa(u.UID)); w.amiss.Has("uid") && !a.Unique {
		w.options = append(w.options, "-o")
	}
	change("gid", "-g", a.GID, groupID(a.GID) != u.GID)
	if err := a.addGroupWork(ctx, u, &w); err != nil {
		return w, err
	}
	change("home", "-d", a.Home, a.Home != u.Home)
	if a.Home != "" {
		u.Home = a.Home
	}
	if _, err := os.Stat(u.Home); a.CreateHome && u.Home != "" && errors.Is(err, os.ErrNotExist) {
		w.newHome = u.Home
		w.amiss.Set("homeDoesNotExist", u.Home)
	}
	change("shell", "-s", a.Shell, a.Shell != u.Shell)
	if w.password, err = a.passwordArgs.work(a.Name); err != nil {
		return w, err
	}
	w.amiss.Update(w.password.amiss)
	old := parseGecos(u.Gecos)
	if wanted := a.gecosOver(old); wanted != old {
		w.options = append(w.options, "-c", wanted.String())
		for i, name := range gecosNames() {
			if wanted[i] != old[i] {
				w.amiss.Set(name, wanted[i])
			}
		}
	}
	return w, nil
}

// addGroupWork compares groups by id, since two names may share one.
// The primary group and the user's own count for nothing.
func (a presentArgs) addGroupWork(ctx context.Context, u account.User, w *work) error {
	if a.Groups == nil {
		return nil
	}
	primary := u.GID
	if a.GID != "" {
		primary = groupID(a.GID)
	}
	have, err := a.directory.memberships(ctx, u)
	if err != nil {
		return err
	}
	if primary != u.GID {
		if old, _ := account.LookupGroup(strconv.Itoa(u.GID)); !slices.Contains(old.Members, u.Name) {
			have = have[1:]
		}
	}
	var wanted, missing, kept []string
	allowed := []int{primary}
	for _, name := range a.Groups {
		gid := groupID(name)
		if allowed = append(allowed, gid); gid != primary {
			if wanted = append(wanted, name); !slices.Contains(have, gid) {
				missing = append(missing, name)
			}
		}
	}
	for _, gid := range have {
		if !slices.Contains(allowed, gid) && groupName(gid) != u.Name {
			kept = append(kept, groupName(gid))
		}
	}
	switch {
	case a.RemoveGroups && len(missing)+len(kept) > 0:
		slices.Sort(wanted)
		w.options = append(w.options, "-G", strings.Join(wanted, ","))
	case len(missing) > 0:
		wanted = slices.Sorted(slices.Values(append(wanted, kept...)))
		w.options = append(w.options, "-a", "-G", strings.Join(missing, ","))
	default:
		return nil
	}
	w.amiss.Set("groups", value.Strings(wanted))
	return nil
}
