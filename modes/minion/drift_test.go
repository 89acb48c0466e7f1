package minion

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestDriftChecksAreSpreadOutAndKeepTheirMoment(t *testing.T) {
	now, perTenth := time.Unix(1_800_000_000, 0), make([]int, 10)
	for n := range 1000 {
		id := fmt.Sprint("web", n)
		wait := untilDriftCheck(id, time.Hour, now)
		if later := untilDriftCheck(id, time.Hour, now.Add(wait/2)); later != wait-wait/2 {
			t.Fatalf("%s waits %v, but half way there still %v", id, wait, later)
		}
		perTenth[(wait-1)/(6*time.Minute)]++
	}
	if slices.Min(perTenth) < 60 || slices.Max(perTenth) > 140 {
		t.Errorf("the checks of each six minutes: %v", perTenth)
	}
}
