package metrics

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestAHistogramsBucketsAreCumulativeAndIncludeTheirBounds(t *testing.T) {
	h := NewHistogram(.5, 3600)
	for _, v := range []float64{.25, .5, 1, 4000} {
		h.Observe(v)
	}
	var page strings.Builder
	Page{&page}.Histogram("t", h)
	const want = `# TYPE t histogram
t_bucket{le="0.5"} 2
t_bucket{le="3600"} 3
t_bucket{le="+Inf"} 4
t_sum 4001.75
t_count 4
`
	if page.String() != want {
		t.Errorf("got\n%s", &page)
	}
}

func TestTheProcessIsDescribed(t *testing.T) {
	var page strings.Builder
	Page{&page}.Process(time.Unix(7, 0))
	for _, line := range []string{`process_start_time_seconds 7`, `process_resident_memory_bytes [1-9]\d{6,9}`, `process_open_fds [1-9]\d?`, `process_cpu_seconds_total [\d.]+`} {
		if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(page.String()) {
			t.Errorf("no %s in\n%s", line, &page)
		}
	}
}
