// Package install puts what belongs beside the binary in place: the tools' names,
// shell completion, man pages, and for a daemon its systemd unit, folders and a starting config.
// It never overwrites or removes anything, so running it again is harmless.
package install

import (
	_ "embed" // for the completion scripts
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/proc"
	"salt/state/store"
)

// Options say what to install, and where.
type Options struct {
	// Program is the binary's path, and Tools the names that it answers to.
	Program string
	Tools   []string
	// Root is put before every path that is written, for building a package.
	Root      string
	ConfigDir string
	UnitDir   string
	// InitDir, if set, gets a SysV script for each daemon in place of its unit.
	InitDir string
	Daemons []string
	// Manuals are the tools' man pages, by tool.
	Manuals map[string]string
}

// Tools are the names that the binary answers to.
func Tools() []string {
	return []string{"salt", "salt-api", "salt-call", "salt-cp", "salt-key", "salt-master", "salt-minion", "salt-proxy", "salt-run", "salt-ssh"}
}

// initScript takes the daemon's name, the quoted program and the quoted config folder.
const initScript = `#!/bin/sh
### BEGIN INIT INFO
# Provides:          salt-%[1]s
# Required-Start:    $remote_fs $network
# Required-Stop:     $remote_fs $network
# Default-Start:     2 3 4 5
# Default-Stop:      0 1 6
# Short-Description: Salt %[1]s
### END INIT INFO
pidfile=/var/run/salt-%[1]s.pid
running() { kill -0 "$(cat $pidfile 2>/dev/null)" 2>/dev/null; }
case $1 in
start) running || %[2]s %[1]s -c %[3]s -d --pid-file $pidfile ;;
stop) if running; then kill "$(cat $pidfile)"; while running; do sleep 1; done; fi ;;
restart | force-reload) "$0" stop && "$0" start ;;
status) running || exit 3 ;;
*) echo "Usage: $0 start|stop|restart|status" >&2; exit 2 ;;
esac
`

var (
	//go:embed completion.bash
	bashCompletion string
	//go:embed completion.zsh
	zshCompletion string
	//go:embed completion.fish
	fishCompletion string
)

// unit leaves alone, by KillMode, the services that a job started; the daemon ends its jobs itself.
// OOMPolicy keeps systemd from stopping the daemon when the kernel kills one greedy command. The daemon
// raises its own soft limit of open files, and commands get the usual one, beyond which select fails.
const unit = `[Unit]
Description=Salt %[1]s
After=network.target

[Service]
ExecStart=%[2]q %[1]s -c %[3]q
%[4]sRestart=on-failure
RestartSec=2
KillMode=process
OOMPolicy=continue
LimitNOFILE=1024:1048576

[Install]
WantedBy=multi-user.target
`

func startingConfig(daemon string) string {
	if daemon == "minion" {
		return "# The master's name or address.\nmaster: salt\n\n# From \"salt-key -f master.pub\" on the master, to refuse an impostor on first contact.\n# master_finger: 'ab:cd:…'\n"
	}
	return "# Minions connect to this port. Accept each with \"salt-key -a ID\".\nret_port: 4506\n\n" +
		"file_roots:\n  base: [/srv/salt]\npillar_roots:\n  base: [/srv/pillar]\n"
}

// Run installs, and says on out what it made and what it left.
func Run(o Options, out io.Writer) (err error) {
	place := func(path string, create func(at string) error) {
		at := filepath.Join(o.Root, path)
		if _, missing := os.Lstat(at); !errors.Is(missing, fs.ErrNotExist) && missing != nil {
			err = errors.Join(err, missing)
		} else if missing == nil {
			fmt.Fprintln(out, "kept   ", at)
		} else if failure := errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), create(at)); failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot create %s: %w", at, failure))
		} else {
			fmt.Fprintln(out, "created", at)
		}
	}
	write := func(path, text string) {
		place(path, func(at string) error { return store.WriteFile(at, []byte(text), 0o644) })
	}
	bin, name := filepath.Split(o.Program)
	for _, tool := range o.Tools {
		if tool != name {
			place(bin+tool, func(at string) error { return os.Symlink(name, at) })
		}
	}
	// Only a binary in PREFIX/bin has a PREFIX/share that shells look in.
	if prefix, ok := strings.CutSuffix(bin, "/bin/"); ok {
		for _, tool := range []string{"salt", "salt-call", "salt-cp", "salt-key", "salt-run", "salt-ssh"} {
			write(prefix+"/share/bash-completion/completions/"+tool, bashCompletion)
			write(prefix+"/share/fish/vendor_completions.d/"+tool+".fish", strings.ReplaceAll(fishCompletion, "TOOL", tool))
		}
		write(prefix+"/share/zsh/site-functions/_salt", zshCompletion)
		for _, tool := range slices.Sorted(maps.Keys(o.Manuals)) {
			write(prefix+"/share/man/man1/"+tool+".1", o.Manuals[tool])
		}
	}
	for _, daemon := range o.Daemons {
		// The shell's kill, since Debian has /bin/kill only with procps.
		reload := map[string]string{"minion": "ExecReload=/bin/sh -c 'kill -USR2 $$MAINPID'\n"}[daemon]
		// systemd expands % in every word, and $ in arguments.
		program, dir := strings.ReplaceAll(o.Program, "%", "%%"), strings.NewReplacer("%", "%%", "$", "$$").Replace(o.ConfigDir)
		if o.InitDir == "" {
			write(filepath.Join(o.UnitDir, "salt-"+daemon+".service"), fmt.Sprintf(unit, daemon, program, dir, reload))
		} else {
			script := fmt.Appendf(nil, initScript, daemon, proc.Quote(o.Program), proc.Quote(o.ConfigDir))
			place(filepath.Join(o.InitDir, "salt-"+daemon), func(at string) error { return store.WriteFile(at, script, 0o755) })
		}
		if daemon != "api" {
			write(filepath.Join(o.ConfigDir, daemon), startingConfig(daemon))
			place(filepath.Join(o.ConfigDir, daemon+".d"), func(at string) error { return os.Mkdir(at, 0o755) })
		}
		// cloud-init puts a minion's keys here only if the folder exists.
		if daemon == "minion" {
			place(filepath.Join(o.ConfigDir, "pki/minion"), func(at string) error { return os.Mkdir(at, 0o700) })
		}
	}
	for i := 0; i < len(o.Daemons) && err == nil && o.Root == ""; i++ {
		start := "systemctl daemon-reload && systemctl enable --now salt-" + o.Daemons[i]
		if o.InitDir != "" {
			start = filepath.Join(o.InitDir, "salt-"+o.Daemons[i]) + " start"
		}
		fmt.Fprintf(out, "To start the %s: %s\n", o.Daemons[i], start)
	}
	return err
}
