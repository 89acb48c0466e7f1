package master

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"salt/modes/master/internal/ledger"
	"salt/modes/master/metrics"
	"salt/modes/master/rollout"
	"salt/transport/wire"
)

// meters serves /metrics and /healthz, if metrics_address is set.
type meters struct {
	*Server
	started  time.Time
	outcomes map[string]*atomic.Int64
	latency  *metrics.Histogram
	listener net.Listener
}

func newMeters(s *Server) *meters {
	m := &meters{Server: s, started: time.Now(), outcomes: map[string]*atomic.Int64{}, latency: metrics.NewHistogram(.01, .05, .25, 1, 5, 30, 120, 600, 3600)}
	for _, outcome := range []string{"succeeded", "failed", "interrupted", "silent", "not connected", "expired"} {
		m.outcomes[outcome] = new(atomic.Int64)
	}
	return m
}

func (m *meters) ended(jid wire.JID, target rollout.Target) {
	outcome := target.Status.String()
	if target.Status == wire.StatusReturned || target.Gate != rollout.Ungated {
		outcome = map[bool]string{false: "succeeded", true: "failed"}[target.Failed()]
	}
	if m.outcomes[outcome].Add(1); target.Status.Answered() {
		m.latency.Observe(target.Ended.Sub(jid.Time()).Seconds())
	}
}

func (m *meters) write(ctx context.Context, page metrics.Page) {
	page.Gauge("salt_minions_connected", float64(len(m.fleet.present())))
	page.Family("salt_job_results_total", "counter")
	for _, outcome := range slices.Sorted(maps.Keys(m.outcomes)) {
		page.Sample(fmt.Sprintf("salt_job_results_total{outcome=%q}", outcome), float64(m.outcomes[outcome].Load()))
	}
	page.Histogram("salt_job_latency_seconds", m.latency)
	page.Gauge("salt_batches_active", float64(m.Jobs.ActiveBatches()))
	page.Counter("salt_events_dropped_total", float64(m.Bus.Dropped.Load()))
	if size, err := m.Store.Size(ctx); err == nil { // /healthz tells of a store that fails
		page.Gauge("salt_store_bytes", float64(size))
	}
	m.writeDrift(ctx, page)
	page.Process(m.started)
}

func (m *meters) writeDrift(ctx context.Context, page metrics.Page) {
	accepted, err := m.Store.KeyIDs(ctx, wire.Accepted)
	report, reportErr := m.ledger.Report(ctx, accepted)
	if err != nil || reportErr != nil {
		return
	}
	page.Family("salt_drift_minions", "gauge")
	counts := report.Counts()
	for _, status := range ledger.Statuses() {
		page.Sample(fmt.Sprintf("salt_drift_minions{status=%q}", status), float64(counts[status]))
	}
}

func (m *meters) listen() (err error) {
	if m.Config.MetricsAddress == "" {
		return nil
	}
	if m.listener, err = net.Listen("tcp", m.Config.MetricsAddress); err != nil {
		return fmt.Errorf("metrics_address, which is HOST:PORT: %w", err)
	}
	return nil
}

func (m *meters) serve(ctx context.Context) {
	if m.listener == nil {
		return
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		m.write(r.Context(), metrics.Page{Writer: w})
	})
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		_, err := m.Store.Open(r.Context())
		if errors.Join(err, m.Jobs.Healthy(r.Context())) != nil {
			http.Error(w, "the store is failing; see the master's log", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	const patience = 30 * time.Second
	server := &http.Server{Handler: routes, ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: 16 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(m.listener); ctx.Err() == nil {
		m.complain("cannot serve metrics", err)
	}
}
