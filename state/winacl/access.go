// Package winacl reads and sets the owners and access lists of Windows files.
//
// Its decisions are functions of plain values, and build on every system. An entry
// of a kind that it does not know is never taken for harmless, and is never dropped unasked.
package winacl

import "slices"

// Entry is one line of an access list.
type Entry struct {
	SID  string
	Deny bool
	Mask uint32
	// Flags say where the entry applies, and whether it was inherited.
	Flags uint8
}

// Access is who owns a file, and who may do what to it.
type Access struct {
	Owner   string
	Entries []Entry
	// Protected is set if it inherits nothing from its folder.
	Protected bool
}

// The flags of an Entry.
const (
	ToFiles     = 0x01
	ToFolders   = 0x02
	InheritOnly = 0x08
	Inherited   = 0x10
)

// Sets of rights, with the generic ones that imply them.
const (
	// Displace is to take a folder's place, or that of something in it.
	Displace = 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000
	Write    = Displace | 0x2 | 0x4 | 0x40000000
	Read     = 0x1 | 0x80000000 | 0x10000000
)

// Accounts that every machine has.
const (
	Everyone         = "S-1-1-0"
	System           = "S-1-5-18"
	Administrators   = "S-1-5-32-544"
	creatorOwner     = "S-1-3-0"
	ownerRights      = "S-1-3-4"
	trustedInstaller = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
)

// Stranger returns an account that trusted does not vouch for and that owns the file or has one of the rights, or "".
// With below, what a folder would hand down to its content counts too.
func (a Access) Stranger(rights uint32, below bool, trusted func(sid string) bool) string {
	known := func(sid string) bool {
		return slices.Contains([]string{System, Administrators, trustedInstaller, creatorOwner, ownerRights}, sid) ||
			trusted(sid)
	}
	if !known(a.Owner) {
		return a.Owner
	}
	for _, e := range a.Entries {
		if !e.Deny && e.Mask&rights != 0 && (below || e.Flags&InheritOnly == 0) && !known(e.SID) {
			return e.SID
		}
	}
	return ""
}

// Wish is what a state asks of a file's access.
type Wish struct {
	Owner   string // "" leaves it
	Entries []Entry
	Inherit bool
	// Reset drops the file's own entries that Entries lacks.
	Reset bool
}

// Granted returns the access that fulfils w. Like Windows, it puts refusals first and inherited entries last.
func (a Access) Granted(w Wish) Access {
	next := Access{Owner: a.Owner, Protected: !w.Inherit}
	if w.Owner != "" {
		next.Owner = w.Owner
	}
	for _, e := range a.Entries {
		replaced := slices.ContainsFunc(w.Entries, func(o Entry) bool { return o.SID == e.SID && o.Deny == e.Deny })
		if inherited := e.Flags&Inherited != 0; inherited && w.Inherit || !inherited && !replaced && !w.Reset {
			next.Entries = append(next.Entries, e)
		}
	}
	next.Entries = append(next.Entries, w.Entries...)
	slices.SortStableFunc(next.Entries, func(x, y Entry) int { return x.rank() - y.rank() })
	return next
}

func (e Entry) rank() int {
	switch {
	case e.Flags&Inherited != 0:
		return 2
	case e.Deny:
		return 0
	}
	return 1
}

// Lacking returns the entries of other that a does not have, leaving out inherited ones.
func (a Access) Lacking(other Access) []Entry {
	return slices.DeleteFunc(slices.Clone(other.Entries), func(e Entry) bool {
		return e.Flags&Inherited != 0 || slices.Contains(a.Entries, e)
	})
}
