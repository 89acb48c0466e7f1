package vault

import (
	"context"
	"slices"
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzPattern(f *testing.F) {
	f.Add("a/{minion}/{grains[roles]}/{pillar[a][0]}", "{minion}")
	f.Add("{grains[", "web")
	f.Fuzz(func(t *testing.T, pattern, role string) {
		m := Minion{ID: "id", Grains: value.NewDict("roles", value.NewList(role))}
		m.Pillar = func(context.Context) *value.Dict { return value.NewDict("a", value.NewList("b")) }
		expanded, err := m.Expand(t.Context(), pattern)
		if !strings.Contains(pattern, "{") && (err != nil || !slices.Equal(expanded, []string{pattern})) {
			t.Fatalf("plain text became %q (%v)", expanded, err)
		}
		if got, _ := m.Expand(t.Context(), "a/{grains[roles]}"); !slices.Equal(got, []string{"a/" + role}) {
			t.Fatalf("a grain was read as a pattern: %q", got)
		}
	})
}
