package jobs

import (
	"testing"
	"time"
)

func TestOnlyAFleetThatComesBackExtendsGraceAndNotForEver(t *testing.T) {
	var f influx
	now := time.Now()
	extensions := func(apart, lasting time.Duration) (n int) {
		for end := now.Add(lasting); now.Before(end); now = now.Add(apart) {
			if f.surges(now) {
				n++
			}
		}
		return n
	}
	for _, step := range []struct {
		apart, lasting time.Duration
		want           int
	}{
		{time.Second / 10, time.Minute, 0},
		{time.Millisecond, 30 * time.Second, 30},
		{time.Second, time.Minute, 0},
		{10 * time.Millisecond, time.Hour, int(longestSurge / surgeWindow)},
	} {
		if got := extensions(step.apart, step.lasting); got != step.want {
			t.Errorf("arrivals %v apart for %v: %d extensions, want %d", step.apart, step.lasting, got, step.want)
		}
	}
}
