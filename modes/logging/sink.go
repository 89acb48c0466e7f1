package logging

import (
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// sink is where log_file leads.
type sink interface {
	write(level slog.Level, line string)
}

// newSink reads a path, or Salt's forms udp://HOST:PORT, tcp://HOST:PORT and file:///dev/log, each with an optional /LOG_FACILITY.
func newSink(target string) (sink, error) {
	if !strings.Contains(target, "://") {
		return fileSink(target), nil
	}
	address, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	s := &syslogSink{network: address.Scheme, address: address.Host, facility: 1}
	if name := path.Base(address.Path); strings.HasPrefix(name, "LOG_") {
		if s.facility, err = Facility(name); err != nil {
			return nil, err
		}
		address.Path = path.Dir(address.Path)
	}
	switch {
	case address.Scheme == "file":
		s.network, s.address = "unixgram", address.Path
	case address.Scheme != "udp" && address.Scheme != "tcp":
		return nil, fmt.Errorf("%s: use a path, or file://, udp:// or tcp://", target)
	case address.Port() == "":
		s.address = net.JoinHostPort(address.Hostname(), "514")
	}
	return s, nil
}

// Facility returns the number of a syslog facility such as LOG_DAEMON.
func Facility(name string) (int, error) {
	const names = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP NTP AUDIT ALERT CLOCK " +
		"LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7"
	if number := slices.Index(strings.Fields(names), strings.TrimPrefix(name, "LOG_")); number >= 0 {
		return number, nil
	}
	return 0, fmt.Errorf("%s is not a syslog facility such as LOG_DAEMON", name)
}

// fileSink opens the file for each line, so rotation needs no signal.
type fileSink string

func (s fileSink) write(_ slog.Level, line string) {
	open := func() (*os.File, error) { return os.OpenFile(string(s), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640) }
	file, err := open()
	if os.IsNotExist(err) && os.MkdirAll(filepath.Dir(string(s)), 0o755) == nil {
		file, err = open()
	}
	if err == nil {
		_, _ = file.WriteString(line + "\n")
		file.Close()
	}
}

// syslogSink waits for a collector only briefly, and after a failure drops lines for a while.
type syslogSink struct {
	network, address string
	facility         int

	mu      sync.Mutex
	conn    net.Conn
	retryAt time.Time
}

const (
	collectorPatience = 200 * time.Millisecond
	collectorRetry    = 5 * time.Second
)

func (s *syslogSink) write(level slog.Level, line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.retryAt) {
		return
	}
	var err error
	if s.conn == nil {
		if s.conn, err = net.DialTimeout(s.network, s.address, collectorPatience); err != nil {
			s.retryAt = time.Now().Add(collectorRetry)
			return
		}
	}
	severity := map[string]int{"CRITICAL": 2, "ERROR": 3, "WARNING": 4, "INFO": 6, "DEBUG": 7}[levelName(level)]
	_ = s.conn.SetWriteDeadline(time.Now().Add(collectorPatience))
	if _, err = fmt.Fprintf(s.conn, "<%d>salt[%d]: %s\n", s.facility*8+severity, os.Getpid(), strings.ReplaceAll(line, "\n", `\n`)); err != nil {
		s.conn.Close()
		s.conn, s.retryAt = nil, time.Now().Add(collectorRetry)
	}
}
