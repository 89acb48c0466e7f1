package roster

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salt/state/match"
	"salt/state/value"
	"salt/transport/wire"
)

func TestOneGrainMatchesAsAllOfThemDo(t *testing.T) {
	words := []string{"os", "role", "db", "1", "true", "*", "'os'", "d*"}
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom([]value.Value{"os", "os", "role", "db", "1", 1, true})
		grains := value.NewDict()
		for range rapid.IntRange(0, 4).Draw(t, "grains") {
			inner := key.Draw(t, "inner")
			shapes := []value.Value{inner, value.NewList(inner), value.NewDict(inner, "db")}
			grains.Set(key.Draw(t, "key"), rapid.SampledFrom(shapes).Draw(t, "grain"))
		}
		expression := strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 2, 3).Draw(t, "target"), ":")
		target, err := match.Compile("grain", expression, match.Options{})
		if err != nil {
			t.Fatal(err)
		}
		packed, _ := wire.Pack(grains)
		want, _ := target.Test(match.Minion{Grains: packed.Dict})
		if got, _ := target.Test(match.Minion{Grains: packed.Dict, Grain: packed.Only}); got != want {
			t.Fatalf("%s on %s gave %v", expression, value.Repr(grains), got)
		}
	})
}
