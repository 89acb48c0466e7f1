package sls

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"salt/state/value"
)

func TestGroupsChangeNoOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := value.NewDict()
		declare := func(id string, arguments ...value.Value) {
			order := value.NewDict("order", rapid.IntRange(1, 200).Draw(t, "order"))
			data.Set(id, value.NewDict("test.nop", value.NewList(append(arguments, order)...)))
		}
		for i := range 2 * groupFrom {
			declare(fmt.Sprintf("a%d-%d", i%2, i))
		}
		for i := range 8 {
			kind := rapid.SampledFrom(kindNames[:Prereq]).Draw(t, "kind")
			target := rapid.SampledFrom([]string{"a*", "a0*", "a1*", "a1-1", "a0-2", "*"}).Draw(t, "target")
			declare(fmt.Sprint("b", i), value.NewDict(kind, value.NewList(value.NewDict("test", target))))
		}
		outline := func(grouped bool) (lines []string) {
			high, _ := Declare(File{SLS: "demo", Value: data})
			plan, faults := Compile(high, Options{Grouped: grouped})
			for _, step := range plan.Steps {
				var targets []int
				for _, r := range plan.Expanded(step) {
					targets = append(targets, r.Step)
				}
				slices.Sort(targets)
				lines = append(lines, fmt.Sprint(step.ID, targets))
			}
			return append(lines, value.Repr(faults.Value()))
		}
		if grouped, flat := outline(true), outline(false); !slices.Equal(grouped, flat) {
			t.Fatalf("grouped:\n%v\nflat:\n%v", grouped, flat)
		}
	})
}
