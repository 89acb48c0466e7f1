package winacl

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const users = "S-1-5-32-545"

func TestWhoCountsAsAStranger(t *testing.T) {
	system := Entry{SID: System, Mask: 0x1F01FF}
	for name, c := range map[string]struct {
		access Access
		rights uint32
		below  bool
		want   string
	}{
		"private":                   {Access{Owner: Administrators, Entries: []Entry{system}}, Write | Read, true, ""},
		"planted, then locked down": {Access{Owner: users, Entries: []Entry{system}}, Write, true, users},
		"readable config":           {Access{Owner: System, Entries: []Entry{{SID: users, Mask: 0x1200A9}}}, Write, true, ""},
		"readable key": {Access{Owner: System, Entries: []Entry{{SID: users, Mask: 0x1200A9}}}, Read, true,
			users},
		"ProgramData as our folder": {Access{Owner: System, Entries: []Entry{{SID: users, Mask: 0x116}}}, Write, true, users},
		"ProgramData above ours":    {Access{Owner: System, Entries: []Entry{{SID: users, Mask: 0x116}}}, Displace, false, ""},
		"generic rights, handed down": {Access{Owner: System,
			Entries: []Entry{{SID: users, Mask: 0x40000000, Flags: InheritOnly}}}, Write, true, users},
		"a refusal": {Access{Owner: System, Entries: []Entry{{SID: users, Mask: 0x1F01FF, Deny: true}}},
			Write, true, ""},
	} {
		if got := c.access.Stranger(c.rights, c.below, func(string) bool { return false }); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAWishSettles(t *testing.T) {
	entries := func(flags ...uint8) *rapid.Generator[[]Entry] {
		return rapid.SliceOf(rapid.Custom(func(t *rapid.T) Entry {
			return Entry{
				SID: rapid.SampledFrom([]string{users, System, Everyone}).Draw(t, "sid"), Deny: rapid.Bool().Draw(t, "deny"),
				Mask: rapid.Uint32Range(1, 3).Draw(t, "mask"), Flags: rapid.SampledFrom(flags).Draw(t, "flags"),
			}
		}))
	}
	rapid.Check(t, func(t *rapid.T) {
		has := Access{Owner: System, Entries: entries(0, ToFiles, Inherited).Draw(t, "has")}
		wish := Wish{Entries: entries(0, ToFiles).Draw(t, "wish"), Inherit: rapid.Bool().Draw(t, "inherit"),
			Reset: rapid.Bool().Draw(t, "reset")}
		once := has.Granted(wish)
		twice := once.Granted(wish)
		if len(once.Lacking(twice))+len(twice.Lacking(once))+len(once.Lacking(Access{Entries: wish.Entries})) > 0 {
			t.Fatalf("%v, then %v", once, twice)
		}
		if !slices.IsSortedFunc(once.Entries, func(a, b Entry) int { return a.rank() - b.rank() }) {
			t.Fatalf("out of order: %v", once)
		}
	})
}
