package value

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// doubled is a value of 2^80 leaves in 80 containers.
func doubled(leaf Value, wrap func(a, b Value) Value) Value {
	for range 80 {
		leaf = wrap(leaf, leaf)
	}
	return leaf
}

func TestSharedPartsAreWorkedThroughOnce(t *testing.T) {
	for name, wrap := range map[string]func(a, b Value) Value{
		"list":  func(a, b Value) Value { return NewList(a, b) },
		"tuple": func(a, b Value) Value { return Tuple{a, b} },
		"dict":  func(a, b Value) Value { return NewDict("a", a, "b", b) },
	} {
		a, b, other := doubled(1, wrap), doubled(1.0, wrap), doubled(2, wrap)
		if !Equal(a, b) || Equal(a, other) || !Equal(Clone(a), a) || !Contains([]Value{other, b}, a) {
			t.Error(name, "is compared wrongly")
		}
		if set := SetOf([]Value{a}); !set.Has(b) || set.Has(other) {
			t.Error(name, "is found wrongly")
		}
		if _, err := JSON(a, JSONStyle{}); !errors.Is(err, ErrTooLarge) || Hashable(a) == nil {
			t.Error(name, "is not refused:", err)
		}
		if merged := Merge(NewDict("k", a), NewDict("k", other), false); !Equal(merged.Get("k"), other) {
			t.Error(name, "is merged wrongly")
		}
	}
}

func TestJSONRefusesWhatIsTooLarge(t *testing.T) {
	flat := NewList(slices.Repeat([]Value{strings.Repeat("x", 100_000)}, 100_000)...)
	if _, err := JSON(flat, JSONStyle{}); !errors.Is(err, ErrTooLarge) {
		t.Error("a flat list gave", err)
	}
	if _, err := ParseJSON([]byte("-" + strings.Repeat("9", maxDigits))); err != nil {
		t.Error(err)
	}
	if _, err := ParseJSON([]byte(strings.Repeat("9", maxDigits+1))); err == nil {
		t.Error("an endless integer was read")
	}
}

func TestSetAgreesWithContains(t *testing.T) {
	scalar := rapid.SampledFrom([]Value{0, 1, 1.0, true, false, 2.5, "", "a", Bytes("a"), nil, 1<<53 + 1, 1 << 53, 0x1p53})
	member := rapid.Custom(func(t *rapid.T) Value {
		a, b := scalar.Draw(t, "a"), scalar.Draw(t, "b")
		forms := []Value{a, NewList(a, b), Tuple{a, b}, NewDict("x", a, "y", b), NewDict("y", b, "x", a)}
		return rapid.SampledFrom(forms).Draw(t, "form")
	})
	rapid.Check(t, func(t *rapid.T) {
		items, wanted := rapid.SliceOfN(member, 0, 60).Draw(t, "items"), member.Draw(t, "wanted")
		if SetOf(items).Has(wanted) != Contains(items, wanted) {
			t.Fatal("they differ")
		}
	})
}

func TestALargeDictKeepsOrderThroughDeletions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, model := NewDict(), []Value{}
		for key := range 400 {
			d.Set(key, -key)
			model = append(model, key)
			for key > 60 && len(model) > 0 && rapid.Bool().Draw(t, "delete") {
				at := rapid.IntRange(0, len(model)-1).Draw(t, "at")
				if v, _ := d.Delete(model[at]); v != -model[at].(int) {
					t.Fatal("the wrong entry was deleted")
				}
				model = slices.Delete(model, at, at+1)
			}
			if !slices.Equal(d.Keys(), model) || !slices.Equal(d.Copy().Keys(), model) {
				t.Fatalf("got %v, want %v", d.Keys(), model)
			}
		}
	})
}

func TestSharedPartsPrintAsCopiesDo(t *testing.T) {
	var shared Value = "leaf"
	want := "'leaf'"
	for range 18 {
		shared, want = NewList(shared, Tuple{shared}), "["+want+", ("+want+",)]"
	}
	if Repr(shared) != want {
		t.Error("the text differs")
	}
}
