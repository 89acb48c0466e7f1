package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// readOnly is the code of a write to a server that is no longer the primary.
const readOnly = "25006"

// followPrimary leaves a server that has turned read-only, which keeps its sessions in a planned switchover.
func (s *Store) followPrimary(connection *pgconn.Config) {
	if connection.ValidateConnect == nil {
		connection.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	keeps := connection.OnPgError
	connection.OnPgError = func(conn *pgconn.PgConn, failure *pgconn.PgError) bool {
		if failure.Code != readOnly {
			return keeps(conn, failure)
		}
		// The others would go on reading what is no longer true.
		s.pool.Reset()
		s.urgent.Reset()
		s.lease.Reset()
		nudge(s.moved)
		return false
	}
}

// takeClientParameters acts on those of libpq's parameters that the driver would hand to the
// server, which refuses them.
func takeClientParameters(connection *pgconn.Config) error {
	given := connection.RuntimeParams
	take := func(name string) string {
		defer delete(given, name)
		return given[name]
	}
	var faults []error
	number := func(name, fallback string) int {
		n, err := strconv.Atoi(cmp.Or(take(name), fallback))
		if err != nil || n < 0 {
			faults = append(faults, fmt.Errorf("%s must be a whole number", name))
		}
		return n
	}
	dialer := net.Dialer{Timeout: connection.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   number("keepalives", "1") != 0,
		Idle:     time.Duration(number("keepalives_idle", "0")) * time.Second,
		Interval: time.Duration(number("keepalives_interval", "0")) * time.Second,
		Count:    number("keepalives_count", "0"),
	}}
	dialer.Control = limitUnacknowledged(number("tcp_user_timeout", "0"))
	connection.DialFunc = dialer.DialContext
	faults = append(faults, useAddresses(connection, take("hostaddr")))
	take("fallback_application_name") // a master always names its connections

	// Each of these is taken only with a value that asks for nothing more than is done anyway.
	for name, met := range map[string][]string{
		"gssencmode": {"disable", "prefer"}, "gssdelegation": {"0"}, "sslcompression": {"0"},
		"ssl_min_protocol_version": {"TLSv1", "TLSv1.1", "TLSv1.2"}, "ssl_max_protocol_version": {"TLSv1.3"},
		"load_balance_hosts": {"disable", "random"}, // only one host takes writes
		"gsslib":             nil, "requirepeer": nil, "sslcrl": nil, "sslcrldir": nil, "replication": nil,
	} {
		if asked := take(name); asked != "" && !slices.Contains(met, asked) {
			faults = append(faults, fmt.Errorf("%s=%s is not supported; remove it", name, asked))
		}
	}
	return errors.Join(faults...)
}

// useAddresses connects to each host at its address in hostaddr. Its name still counts for its certificate.
func useAddresses(connection *pgconn.Config, hostaddr string) error {
	if hostaddr == "" {
		return nil
	}
	hosts := []pgconn.FallbackConfig{{Host: connection.Host, Port: connection.Port}}
	for _, fallback := range connection.Fallbacks {
		hosts = append(hosts, pgconn.FallbackConfig{Host: fallback.Host, Port: fallback.Port})
	}
	hosts, addresses := slices.Compact(hosts), strings.Split(hostaddr, ",")
	byName := map[string][]string{}
	for i := range min(len(hosts), len(addresses)) {
		byName[hosts[i].Host] = []string{addresses[i]}
	}
	if len(hosts) != len(addresses) || slices.ContainsFunc(slices.Collect(maps.Keys(byName)), isSocketFolder) {
		return errors.New("hostaddr needs one address for each host, and a name for each in host")
	}
	connection.LookupFunc = func(_ context.Context, host string) ([]string, error) { return byName[host], nil }
	return nil
}

func isSocketFolder(host string) bool { return strings.HasPrefix(host, "/") }
