package config

import (
	"cmp"
	"path/filepath"
	"time"

	"salt/state/value"
	"salt/transport/link"
)

// Master is the config of a master, and of the tools that talk to it.
type Master struct {
	Common
	// ID is the name under which the master runs orchestrations; if empty, the host's name with "_master".
	ID        string `arg:"id"`
	Interface string `arg:"interface"`
	Port      int    `arg:"ret_port"`

	AutoAccept     bool   `arg:"auto_accept"`
	AutosignFile   string `arg:"autosign_file"`
	AutorejectFile string `arg:"autoreject_file"`
	MaxMinions     int    `arg:"max_minions"`

	Timeout       time.Duration `arg:"timeout"`
	GatherTimeout time.Duration `arg:"gather_job_timeout"`
	KeepJobs      time.Duration `arg:"keep_jobs_seconds"`
	JobCacheBytes int64         `arg:"job_cache_bytes"`
	Nodegroups    *value.Dict   `arg:"nodegroups"`

	FileRecv          bool `arg:"file_recv"`
	FileRecvMegabytes int  `arg:"file_recv_max_size"`

	// DriftInterval is for the minions that set none.
	DriftInterval time.Duration `arg:"drift_interval"`

	PresenceEvents bool          `arg:"presence_events"`
	LoopInterval   time.Duration `arg:"loop_interval"`
	EventReturners []string      `arg:"event_return"`
	EventWhitelist []string      `arg:"event_return_whitelist"`
	EventBlacklist []string      `arg:"event_return_blacklist"`

	MetricsAddress string `arg:"metrics_address"`
	AuditLog       string `arg:"audit_log"`
	EventSocket    bool   `arg:"event_pub_ipc"`
	Postgres       string `arg:"cluster_postgres"`

	// PythonMinions has the master speak Salt's ZeroMQ protocol too. The settings below it bear on that alone.
	PythonMinions      bool          `arg:"python_minions"`
	PublishPort        int           `arg:"publish_port"`
	SignOwnKey         bool          `arg:"master_sign_pubkey"`
	SigningKeyName     string        `arg:"master_sign_key_name" default:"master_sign"`
	SignPublications   bool          `arg:"sign_pub_messages" default:"True"`
	PublishSession     time.Duration `arg:"publish_session" default:"86400"`
	MinimumAuthVersion int           `arg:"minimum_auth_version" default:"2"`
	RequestTTL         time.Duration `arg:"request_server_ttl" default:"300"`
}

// Master reads the master's config.
func (s Source) Master() (*Master, error) { return s.master(func(*value.Dict) {}) }

// API reads the master's config for salt-api, which has its own log and pid file.
func (s Source) API() (*Master, error) {
	return s.master(func(opts *value.Dict) {
		opts.Set("log_file", cmp.Or(s.Overrides.Text("log_file"), opts.Text("api_logfile"), "/var/log/salt/api"))
		opts.Set("pidfile", cmp.Or(opts.Text("api_pidfile"), "/var/run/salt-api.pid"))
	})
}

func (s Source) master(adjust func(*value.Dict)) (*Master, error) {
	m := &Master{}
	err := s.load("master", masterDefaults(), &m.Common, m, func(opts *value.Dict) error {
		adjust(opts)
		if hours, ok := value.Float(opts.Get("keep_jobs")); ok && opts.Get("keep_jobs_seconds") == 86400 {
			opts.Set("keep_jobs_seconds", int(hours*3600))
		}
		if groups, ok := value.Items(opts.Get("nodegroups")); ok {
			merged := value.NewDict()
			for _, group := range groups {
				entry, _ := group.(*value.Dict)
				merged.Update(entry)
			}
			opts.Set("nodegroups", merged)
		}
		return nil
	})
	return m, err
}

// OwnID returns the name under which the master runs orchestrations.
func (m *Master) OwnID() string {
	if m.ID != "" {
		return m.ID
	}
	return hostName() + "_master"
}

// Socket is where the master answers local clients.
func (m *Master) Socket() link.Socket { return link.Socket(filepath.Join(m.SockDir, "master.sock")) }
