package api

import (
	"net/http"
	"sync/atomic"
	"time"

	"salt/state/value"
	"salt/transport/wire"
)

// usage counts requests.
type usage struct {
	started              time.Time
	current, total, busy atomic.Int64 // busy is in nanoseconds
}

func (u *usage) begin() (end func()) {
	began := time.Now()
	u.current.Add(1)
	u.total.Add(1)
	return func() {
		u.current.Add(-1)
		u.busy.Add(int64(time.Since(began)))
	}
}

// stats gives those of CherryPy's figures that mean something here, under its names.
func (s *Server) stats(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.session(r, wire.Credentials{Token: tokenOf(r)}); err != nil {
		return err
	}
	seconds := func(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
	uptime, total := time.Since(s.usage.started).Seconds(), int(s.usage.total.Load())
	return reply(w, r, http.StatusOK, value.NewDict("CherryPy Applications", value.NewDict(
		"Enabled", true, "Start Time", seconds(s.usage.started), "Current Time", seconds(time.Now()), "Uptime", uptime,
		"Current Requests", int(s.usage.current.Load()), "Total Requests", total, "Requests/Second", float64(total)/uptime,
		"Total Time", time.Duration(s.usage.busy.Load()).Seconds(), "Requests", value.NewDict(),
	)))
}
