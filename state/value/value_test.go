package value

import (
	"errors"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestDictKeepsOrderAtEverySize(t *testing.T) {
	keys := rapid.OneOf(rapid.IntRange(0, 20).AsAny(), rapid.StringMatching(`[a-t]`).AsAny(), rapid.SampledFrom([]Value{true, 2.0, 2.5, nil, Tuple{1}, Tuple{true}, Bytes("a")}))
	rapid.Check(t, func(t *rapid.T) {
		d, model := NewDict(), []entry{}
		for n := range rapid.IntRange(0, 100).Draw(t, "steps") {
			key := keys.Draw(t, "key")
			at := slices.IndexFunc(model, func(e entry) bool { return Equal(e.key, key) })
			switch remove := rapid.IntRange(0, 3).Draw(t, "remove") == 3; {
			case remove && at >= 0:
				model = slices.Delete(model, at, at+1)
				d.Delete(key)
			case at >= 0:
				model[at].value = n
				d.Set(key, n)
			default:
				model = append(model, entry{key, n})
				d.Set(key, n)
			}
		}
		for i, want := range model {
			if key, _ := d.At(i); d.Len() != len(model) || Repr(key) != Repr(want.key) || d.Clone().Get(key) != want.value {
				t.Fatalf("got %s, want %v", Repr(d), model)
			}
		}
	})
}

func TestJSONRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := NewDict(rapid.String().Draw(t, "key"), NewList(rapid.Int().Draw(t, "int"), rapid.Float64().Draw(t, "float"), nil, NewDict()))
		text, err := JSON(v, JSONStyle{Multiline: rapid.Bool().Draw(t, "multiline"), ASCII: rapid.Bool().Draw(t, "ascii")})
		if back, parseErr := ParseJSON([]byte(text)); errors.Join(err, parseErr) != nil || Repr(back) != Repr(v) {
			t.Fatalf("%s became %s: %v", text, Repr(back), parseErr)
		}
	})
}

func TestPrintsAsPythonDoes(t *testing.T) {
	got := Repr(NewList(1e16, 1e-5, 100.0, "it's", "\"'\n\x00é\u200b", Bytes("\xff"), Tuple{1}, NewDict(nil, true)))
	if want := `[1e+16, 1e-05, 100.0, "it's", '"\'\n\x00é\u200b', b'\xff', (1,), {None: True}]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAValueInItselfOverflowsNothing(t *testing.T) {
	loop := NewList()
	loop.Append(loop)
	copied := Clone(loop).(*List)
	if _, err := JSON(loop, JSONStyle{}); !errors.Is(err, ErrTooDeep) || Repr(loop) != "[[...]]" || copied.Items[0] != copied || Equal(loop, copied) {
		t.Errorf("got %v and %s", err, Repr(loop))
	}
}
