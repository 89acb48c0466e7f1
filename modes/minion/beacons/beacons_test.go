package beacons

import (
	"slices"
	"testing"
	"time"
)

func TestLoadOnChangeFiresOnLeavingItsBounds(t *testing.T) {
	l := &load{OnChange: true}
	l.Averages.One = bounds{1, 4}
	var fired []float64
	for _, n := range []float64{9, 8, 2, 5, 6, 0.5, 0.1, 3} {
		if l.notable([3]float64{n}) {
			fired = append(fired, n)
		}
	}
	if want := []float64{5, 0.5}; !slices.Equal(fired, want) {
		t.Errorf("fired at %v, want %v", fired, want)
	}
}

func TestServiceChangeWaitsOutItsDelay(t *testing.T) {
	s, start := &service{OnChange: true, Delay: 2 * time.Second}, time.Now()
	var fired []int
	for second, running := range []bool{true, true, false, false, false, false, true, false, false, false} {
		if s.notable(running, start.Add(time.Duration(second)*time.Second)) {
			fired = append(fired, second)
		}
	}
	if want := []int{4, 9}; !slices.Equal(fired, want) {
		t.Errorf("fired at %v, want %v", fired, want)
	}
}
