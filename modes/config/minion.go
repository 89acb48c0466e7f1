package config

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"salt/state/source"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// Minion is the config of a minion, a proxy or salt-call.
type Minion struct {
	Common
	ID         wire.MinionID `arg:"id"`
	FileClient string        `arg:"file_client"`
	// UseMaster keeps a minion that has its own files connected to its master.
	UseMaster bool `arg:"use_master_when_local"`

	Masters        []string      `arg:"master"`
	MasterPort     int           `arg:"master_port"`
	MasterType     string        `arg:"master_type"`
	RandomMaster   bool          `arg:"random_master,alias=master_shuffle"`
	MasterFinger   string        `arg:"master_finger"`
	SourceAddress  string        `arg:"source_address"`
	AcceptanceWait time.Duration `arg:"acceptance_wait_time"`
	PingMinutes    float64       `arg:"ping_interval"`
	Heartbeat      time.Duration `arg:"heartbeat_interval"`
	SpoolBytes     int           `arg:"return_spool_bytes"`

	Saltenv   string `arg:"saltenv"`
	Pillarenv string `arg:"pillarenv"`

	StartGrains   []string `arg:"start_event_grains"`
	StartupStates string   `arg:"startup_states"`
	StartupSLS    []string `arg:"sls_list"`
	StartupTop    string   `arg:"top_file"`
	MineEnabled   bool     `arg:"mine_enabled"`
	MineMinutes   float64  `arg:"mine_interval"`

	// DriftInterval is nil if the master decides.
	DriftInterval *time.Duration `arg:"drift_interval"`

	Returners []string `arg:"return"`
	Executors []string `arg:"module_executors"`
	SudoUser  string   `arg:"sudo_user"`
	// Disabled are the modules and functions that this minion refuses to have; Only, if set, the modules that it keeps.
	Disabled []string `arg:"disable_modules"`
	Only     []string `arg:"whitelist_modules"`
}

// Minion reads the minion's config.
func (s Source) Minion() (*Minion, error) { return s.minion("minion", nil) }

// Proxy reads the config of the proxy minion id, whose folders are its own.
func (s Source) Proxy(id wire.MinionID) (*Minion, error) {
	return s.minion("proxy", func(opts *value.Dict) {
		opts.Set("id", string(id))
		opts.Set("__cli", "salt-proxy")
		opts.Set("pidfile", strings.TrimSuffix(opts.Text("pidfile"), ".pid")+"-"+string(id)+".pid")
		for _, key := range []string{"pki_dir", "cachedir", "sock_dir"} {
			opts.Set(key, filepath.Join(opts.Text(key), string(id)))
		}
	})
}

func (s Source) minion(name string, adjust func(*value.Dict)) (*Minion, error) {
	m, defaults := &Minion{}, minionDefaults()
	if name != "minion" {
		for _, key := range []string{"pki_dir", "cachedir", "sock_dir", "pidfile", "log_file", "default_include"} {
			defaults.Set(key, strings.Replace(defaults.Text(key), "minion", name, 1))
		}
	}
	err := s.load(name, defaults, &m.Common, m, func(opts *value.Dict) error {
		if adjust != nil {
			adjust(opts)
		}
		if opts.Get("saltenv") == nil {
			opts.Set("saltenv", opts.Get("environment"))
		}
		if kind := opts.Text("master_type"); kind != "str" && kind != "failover" && kind != "disable" {
			return fmt.Errorf("master_type '%s' is not supported; use str, failover or disable", kind)
		}
		return settleID(opts)
	})
	if err != nil {
		return nil, err
	}
	if ping := time.Duration(m.PingMinutes * float64(time.Minute)); ping > 0 {
		m.Heartbeat = min(m.Heartbeat, ping)
	}
	return m, nil
}

// LocalFiles reports whether files and pillar come from this machine.
func (m *Minion) LocalFiles() bool { return m.FileClient == "local" || m.MasterType == "disable" }

// Masterless reports whether the minion has no master to talk to.
func (m *Minion) Masterless() bool {
	return m.MasterType == "disable" || m.FileClient == "local" && !m.UseMaster
}

// Addresses returns each master as host:port.
func (m *Minion) Addresses() []string {
	var addresses []string
	for _, master := range m.Masters {
		if _, _, err := net.SplitHostPort(master); err != nil {
			master = net.JoinHostPort(strings.Trim(master, "[]"), strconv.Itoa(m.MasterPort))
		}
		addresses = append(addresses, master)
	}
	return addresses
}

// Socket is where the running minion answers salt-call.
func (m *Minion) Socket() link.Socket { return link.Socket(filepath.Join(m.SockDir, "minion.sock")) }

// settleID takes the id from the config, else from the minion_id file, else from the host's name, which it saves there.
func settleID(opts *value.Dict) error {
	id := opts.Text("id")
	cache, caching := filepath.Join(opts.Text("config_dir"), "minion_id"), value.Truthy(opts.Get("minion_id_caching"))
	if id == "" && caching {
		data, _ := os.ReadFile(cache) // without it, the host's name serves
		id, _, _ = strings.Cut(strings.TrimSpace(source.Decode(data)), "\n")
		id = strings.TrimSpace(id)
	}
	if id == "" {
		if id = hostName(); value.Truthy(opts.Get("minion_id_lowercase")) {
			id = strings.ToLower(id)
		}
		if domain := opts.Get("minion_id_remove_domain"); domain == true {
			id, _, _ = strings.Cut(id, ".")
		} else if domain, ok := domain.(string); ok {
			id = strings.TrimSuffix(id, "."+domain)
		}
		if caching {
			_ = store.WriteFile(cache, []byte(id), 0o644) // an ordinary user may not, and need not
		}
	}
	if domain := opts.Text("append_domain"); domain != "" && !strings.HasSuffix(id, "."+domain) {
		id += "." + domain
	}
	opts.Set("id", id)
	return wire.MinionID(id).Validate()
}

// hostName is the fully qualified name where the resolver knows one.
func hostName() string {
	name, err := os.Hostname()
	if err != nil {
		return "localhost"
	}
	if strings.Contains(name, ".") {
		return name
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupHost(ctx, name)
	for _, address := range addresses {
		names, _ := net.DefaultResolver.LookupAddr(ctx, address)
		for _, full := range names {
			if full = strings.TrimSuffix(full, "."); strings.HasPrefix(full, name+".") {
				return full
			}
		}
	}
	return name
}
