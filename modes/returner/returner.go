// Package returner copies returns and events to places outside the job cache.
// Each record is written whole, as one line of JSON.
package returner

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"salt/modes/logging"
	"salt/state/value"
)

// Options are where a returner's settings come from, strongest first.
type Options struct {
	Kwargs *value.Dict
	// Profile is a prefix under which to look before the plain keys.
	Profile string
	// Sources are the config and, on a minion, the pillar.
	Sources []*value.Dict
}

func (o Options) text(returner, key string) string {
	if o.Kwargs.Has(key) {
		return o.Kwargs.Text(key)
	}
	paths := []string{returner + "." + key}
	if o.Profile != "" {
		paths = slices.Insert(paths, 0, o.Profile+"."+paths[0])
	}
	for _, path := range paths {
		for _, settings := range o.Sources {
			if nested, ok := value.Traverse(settings, path, "."); settings.Has(path) || ok && nested != nil {
				return cmp.Or(settings.Text(path), value.Str(nested))
			}
		}
	}
	return ""
}

// Check refuses a returner that we do not have.
func Check(name string) error {
	if name != "rawfile_json" && name != "syslog" {
		return fmt.Errorf("the returner '%s' is not supported; use rawfile_json or syslog", name)
	}
	return nil
}

// Send hands one record to the named returner.
func Send(name string, record *value.Dict, o Options) error {
	if err := Check(name); err != nil {
		return err
	}
	line, err := value.JSON(record, value.JSONStyle{ASCII: true})
	if err != nil {
		return err
	}
	if name == "syslog" {
		return toSyslog(line, o)
	}
	file, err := os.OpenFile(cmp.Or(o.text(name, "filename"), "/var/log/salt/events"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(line + "\n")
	return err
}

func toSyslog(line string, o Options) error {
	facility, err := logging.Facility(cmp.Or(o.text("syslog", "facility"), "LOG_USER"))
	if err != nil {
		return err
	}
	level := cmp.Or(o.text("syslog", "level"), "LOG_INFO")
	severity := slices.Index(strings.Fields("LOG_EMERG LOG_ALERT LOG_CRIT LOG_ERR LOG_WARNING LOG_NOTICE LOG_INFO LOG_DEBUG"), level)
	if severity < 0 {
		return fmt.Errorf("syslog.level '%s' is not a syslog level such as LOG_INFO", level)
	}
	conn, err := net.Dial("unixgram", "/dev/log")
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	_, err = fmt.Fprintf(conn, "<%d>%s: %s", facility*8+severity, cmp.Or(o.text("syslog", "tag"), "salt-minion"), line)
	return err
}
