// Package overssh finds hosts in rosters, and starts this binary on them through the system's OpenSSH client.
//
// A host whose key is unknown or has changed is refused, unless the config says otherwise. A password
// reaches ssh and sudo through pipes alone. The binary is sent once, checked against its hash, and
// kept in a folder that only the remote user can write. What login scripts print is passed over.
package overssh

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/value"
	"salt/transport/wire"
)

// Settings are the master's config keys for salt-ssh, apart from those that are defaults for a Host.
type Settings struct {
	Roster     string      `arg:"roster" default:"flat"`
	RosterFile string      `arg:"roster_file"`
	Defaults   *value.Dict `arg:"roster_defaults"`
	Order      *value.Dict `arg:"roster_order"`
	Nodegroups *value.Dict `arg:"ssh_list_nodegroups"`
	ConfigFile string      `arg:"ssh_config_file"`
	ScanPorts  value.Value `arg:"ssh_scan_ports" default:"22"`
	// ScanTimeout is longer than Salt's, which misses any host that is not on the same switch.
	ScanTimeout time.Duration `arg:"ssh_scan_timeout" default:"1"`

	MaxProcs   int         `arg:"ssh_max_procs" default:"25"`
	MinionOpts *value.Dict `arg:"ssh_minion_opts"`
	Wipe       bool        `arg:"ssh_wipe"`
	RandomDir  bool        `arg:"rand_thin_dir"`
	DeployKey  bool        `arg:"ssh_key_deploy"`
	AnyHostKey bool        `arg:"ignore_host_keys"`
	NoHostKeys bool        `arg:"no_host_keys"`
	UseHomeKey bool        `arg:"ssh_use_home_key"`
	Binaries   string      `arg:"ssh_binaries" default:"/usr/local/lib/salt/binaries"`

	PKIDir    string `arg:"pki_dir"`
	ConfigDir string `arg:"config_dir"`
}

// ownKey is the key that is used, and deployed, for a host that names none.
func (s Settings) ownKey() string {
	if s.UseHomeKey {
		return expandHome("~/.ssh/id_rsa")
	}
	return filepath.Join(s.PKIDir, "ssh", "salt-ssh.rsa")
}

func (s Settings) rosterFile() string {
	return expandHome(cmp.Or(s.RosterFile, filepath.Join(s.ConfigDir, "roster")))
}

func expandHome(path string) string {
	home, err := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, "~/"); ok && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// Host is one entry of a roster, over its defaults.
type Host struct {
	ID wire.MinionID

	Address        string        `arg:"host"`
	Port           int           `arg:"port"`
	User           string        `arg:"user" default:"root"`
	Password       string        `arg:"passwd"`
	Key            string        `arg:"priv"`
	Passphrase     string        `arg:"priv_passwd"`
	IdentitiesOnly bool          `arg:"identities_only"`
	Sudo           bool          `arg:"sudo"`
	SudoUser       string        `arg:"sudo_user"`
	TTY            bool          `arg:"tty"`
	Timeout        time.Duration `arg:"timeout" default:"60"`
	Options        []string      `arg:"ssh_options"`
	Forwards       string        `arg:"remote_port_forwards"`
	KeepAlive      bool          `arg:"keepalive" default:"true"`
	AliveInterval  int           `arg:"keepalive_interval" default:"60"`
	AliveCount     int           `arg:"keepalive_count_max" default:"3"`

	Dir   string `arg:"thin_dir"`
	Path  string `arg:"set_path"`
	Umask string `arg:"cmd_umask"`

	MinionOpts    *value.Dict `arg:"minion_opts"`
	Grains        *value.Dict `arg:"grains"`
	MineFunctions *value.Dict `arg:"mine_functions"`

	// Unknown holds the keys that have no effect.
	Unknown *value.Dict `arg:"**"`
}

// configDefaults are the config's ssh_* settings, under the names that a roster has for them.
func configDefaults(opts *value.Dict) *value.Dict {
	defaults := value.NewDict()
	for key := range strings.FieldsSeq("port user passwd priv priv_passwd identities_only sudo sudo_user timeout " +
		"remote_port_forwards keepalive keepalive_interval keepalive_count_max") {
		if given := opts.Get("ssh_" + key); given != nil && given != "" {
			defaults.Set(key, given)
		}
	}
	return defaults
}

func newHost(id string, entry value.Value, s Settings, opts *value.Dict) (*Host, error) {
	merged := configDefaults(opts)
	merged.Update(s.Defaults)
	if address, ok := entry.(string); ok {
		merged.Set("host", address)
	} else if fields, ok := entry.(*value.Dict); ok || entry == nil {
		merged.Update(fields)
	} else {
		return nil, fmt.Errorf("the entry '%s' must be an address, or keys such as 'host:' and 'user:'", id)
	}
	h := &Host{ID: wire.MinionID(id)}
	if err := cmp.Or(h.ID.Validate(), bind.Arguments(h, nil, merged)); err != nil {
		return nil, fmt.Errorf("the entry '%s': %w", id, err)
	}
	// The first value that ssh meets holds, so a host's own come before the command line's.
	h.Options = append(h.Options, value.Texts(value.Listify(opts.Get("ssh_options")))...)
	h.Address, h.Key = cmp.Or(h.Address, id), expandHome(h.Key)
	if strings.ContainsAny(h.Dir+h.Path, "\r\n") || strings.Trim(h.Umask, "01234567") != "" {
		return nil, fmt.Errorf("the entry '%s': thin_dir and set_path must be one line, and cmd_umask octal", id)
	}
	return h, nil
}

// checkNames refuses what OpenSSH does only from 9.6 on. An older one puts both names into a ProxyCommand's
// shell line as they are, and in the cache roster a minion has a say in them.
func (h *Host) checkNames() error {
	const special = "'`\";&<>|(){}\r\n"
	if strings.ContainsAny(h.Address, special+"$\\ \t") || strings.ContainsAny(h.User, special) {
		return &Failure{fmt.Sprintf("the host %q or its user %q has a character that a shell would read", h.Address, h.User), sshFailed}
	}
	return nil
}

// argv is the ssh command line that runs a remote command.
func (h *Host) argv(s Settings, remote string) []string {
	argv := []string{"ssh", "-e", "none", "-T"}
	if h.TTY {
		argv[len(argv)-1] = "-tt"
	}
	if h.User != "" {
		argv = append(argv, "-l", h.User)
	}
	option := func(name string, setting any) { argv = append(argv, "-o", fmt.Sprint(name, "=", setting)) }
	for _, given := range h.Options {
		argv = append(argv, "-o", given)
	}
	if s.ConfigFile != "" {
		argv = append(argv, "-F", expandHome(s.ConfigFile))
	}
	if h.Port != 0 {
		argv = append(argv, "-p", strconv.Itoa(h.Port))
	}
	if key := h.identity(s); key != "" {
		argv = append(argv, "-i", key)
	}
	for forward := range strings.FieldsFuncSeq(h.Forwards, func(r rune) bool { return r == ',' }) {
		argv = append(argv, "-R", forward)
	}
	if h.IdentitiesOnly {
		option("IdentitiesOnly", "yes")
	}
	if s.NoHostKeys {
		option("UserKnownHostsFile", os.DevNull)
	}
	if s.NoHostKeys || s.AnyHostKey {
		option("StrictHostKeyChecking", "no")
	} else {
		option("StrictHostKeyChecking", "yes")
	}
	if h.Password == "" && h.Passphrase == "" {
		option("BatchMode", "yes")
	}
	if h.KeepAlive {
		option("ServerAliveInterval", h.AliveInterval)
		option("ServerAliveCountMax", h.AliveCount)
	}
	option("NumberOfPasswordPrompts", 1)
	option("ConnectTimeout", max(int(h.Timeout.Seconds()), 1))
	option("LogLevel", "ERROR")
	return append(argv, "--", h.Address, remote)
}

// identity is the key to offer besides those that ssh finds by itself, or "".
func (h *Host) identity(s Settings) string {
	if h.Key == "agent-forwarding" {
		return ""
	}
	if _, err := os.Stat(s.ownKey()); h.Key == "" && err == nil {
		return s.ownKey()
	}
	return h.Key
}
