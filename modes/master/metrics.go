package master

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"salt/modes/master/rollout"
	"salt/transport/wire"
)

// meters serves /metrics and /healthz, if metrics_address is set.
type meters struct {
	*Server
	set      *metrics.Set
	outcomes map[string]*metrics.Counter
	latency  *metrics.PrometheusHistogram
	listener net.Listener
}

func newMeters(s *Server) *meters {
	m := &meters{Server: s, set: metrics.NewSet(), outcomes: map[string]*metrics.Counter{}}
	for _, outcome := range []string{"succeeded", "failed", "interrupted", "silent", "not connected", "expired"} {
		m.outcomes[outcome] = m.set.NewCounter(fmt.Sprintf("salt_job_results_total{outcome=%q}", outcome))
	}
	m.latency = m.set.NewPrometheusHistogramExt("salt_job_latency_seconds", []float64{.01, .05, .25, 1, 5, 30, 120, 600, 3600})
	m.set.NewGauge("salt_minions_connected", func() float64 { return float64(len(s.fleet.present())) })
	m.set.NewGauge("salt_batches_active", func() float64 { return float64(s.Jobs.ActiveBatches()) })
	m.set.NewGauge("salt_store_bytes", func() float64 {
		size, _ := s.Store.Size(s.Lifetime) // /healthz tells of a store that fails
		return float64(size)
	})
	return m
}

func (m *meters) ended(jid wire.JID, target rollout.Target) {
	outcome := target.Status.String()
	if target.Status == wire.StatusReturned {
		outcome = map[bool]string{false: "succeeded", true: "failed"}[target.Failed()]
	}
	if m.outcomes[outcome].Inc(); target.Status.Answered() {
		m.latency.Update(target.Ended.Sub(jid.Time()).Seconds())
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
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		m.set.WritePrometheus(w)
		metrics.WriteCounterUint64(w, "salt_events_dropped_total", uint64(m.Bus.Dropped.Load()))
		metrics.WriteProcessMetrics(w)
		metrics.WriteFDMetrics(w)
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
