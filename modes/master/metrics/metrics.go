// Package metrics writes Prometheus's text format, and describes this process in its usual series.
// Nothing happens before a scrape; the libraries for this cost every command a millisecond at start-up.
package metrics

import (
	"fmt"
	"io"
	"sort"
	"strconv"
	"sync"
)

// Page is the answer to one scrape. A failed write is the scraper's loss alone.
type Page struct{ io.Writer }

// Family opens the samples of one name. kind is counter, gauge or histogram.
func (p Page) Family(name, kind string) { fmt.Fprintf(p, "# TYPE %s %s\n", name, kind) }

// Sample writes one value. series is a name with any labels.
func (p Page) Sample(series string, v float64) { fmt.Fprintln(p, series, number(v)) }

// Gauge writes a family of one value.
func (p Page) Gauge(name string, v float64) {
	p.Family(name, "gauge")
	p.Sample(name, v)
}

// Counter writes a family of one value that only grows.
func (p Page) Counter(name string, v float64) {
	p.Family(name, "counter")
	p.Sample(name, v)
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// Histogram counts values by size. It is safe for concurrent use.
type Histogram struct {
	bounds []float64

	mu     sync.Mutex
	counts []int // one for each bound, and one for what is beyond the last
	sum    float64
}

// NewHistogram returns one with the given upper bounds, in rising order.
func NewHistogram(bounds ...float64) *Histogram {
	return &Histogram{bounds: bounds, counts: make([]int, len(bounds)+1)}
}

// Observe counts v.
func (h *Histogram) Observe(v float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[sort.SearchFloat64s(h.bounds, v)]++
	h.sum += v
}

// Histogram writes h.
func (p Page) Histogram(name string, h *Histogram) {
	h.mu.Lock()
	counts, sum := append([]int(nil), h.counts...), h.sum
	h.mu.Unlock()
	p.Family(name, "histogram")
	total := 0
	for i, count := range counts {
		bound := "+Inf"
		if i < len(h.bounds) {
			bound = number(h.bounds[i])
		}
		total += count
		p.Sample(fmt.Sprintf("%s_bucket{le=%q}", name, bound), float64(total))
	}
	p.Sample(name+"_sum", sum)
	p.Sample(name+"_count", float64(total))
}
