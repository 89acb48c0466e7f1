package winreg

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"salt/state/value"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestDataReadsBackAsTheRegistryWouldGiveIt(t *testing.T) {
	for _, c := range []struct {
		kind        string
		given, want value.Value
	}{
		{"REG_SZ", 12, "12"}, {"REG_SZ", nil, ""}, {"REG_EXPAND_SZ", "%A% 😀", "%A% 😀"}, {"REG_DWORD", "0x10", 16},
		{"REG_DWORD", -1, 0xFFFFFFFF}, {"REG_QWORD", 1 << 40, 1 << 40}, {"REG_MULTI_SZ", "a", value.NewList("a")},
		{"REG_MULTI_SZ", value.NewList(), value.NewList()}, {"REG_BINARY", "ab", value.Bytes("ab")},
	} {
		if d, err := encode(c.kind, c.given); err != nil || !value.Equal(d.Value(), c.want) {
			t.Errorf("%s %v: got %s, %v", c.kind, c.given, value.Repr(d.Value()), err)
		}
	}
	for kind, given := range map[string]value.Value{"REG_DWORD": 1 << 32, "REG_QWORD": "many", "REG_TEXT": "a", "": "a"} {
		if _, err := encode(kind, given); err == nil {
			t.Errorf("%s %v was accepted", kind, given)
		}
	}
}

func TestPlacingAFolderSettlesAndKeepsTheRest(t *testing.T) {
	folder := rapid.SampledFrom([]string{`C:\a`, `c:/A/`, `C:\b`, `%X%\c`, `D:\`})
	rapid.Check(t, func(t *rapid.T) {
		path, name := rapid.SliceOf(folder).Draw(t, "path"), folder.Draw(t, "name")
		index := rapid.Ptr(rapid.IntRange(-6, 6), true).Draw(t, "index")
		once := placed(path, name, index)
		others := func(all []string) []string { return slices.DeleteFunc(slices.Clone(all), sameFolder(name)) }
		if !slices.ContainsFunc(once, sameFolder(name)) || !slices.Equal(once, placed(once, name, index)) ||
			!slices.Equal(others(once), others(path)) {
			t.Fatalf("got %q", once)
		}
	})
}

func TestTheWrongTypeIsADifference(t *testing.T) {
	plain, _ := encode("REG_SZ", "a")
	expanding, _ := encode("reg_expand_sz", "a")
	unterminated := datum{text, "a\x00"}
	if plain.equal(expanding) || !plain.equal(unterminated) || expanding.kindName() != "REG_EXPAND_SZ" {
		t.Error(plain, expanding)
	}
}
