// Package returner copies returns and events to places outside the job cache.
// Ours write each record whole, as one line of JSON; a tree's own and Python Salt's do as they will.
package returner

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"salt/modes/logging"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/value"
)

// Options are where a returner's settings come from, strongest first.
type Options struct {
	Kwargs *value.Dict
	// Profile is a prefix under which to look before the plain keys.
	Profile string
	// Sources are the config and, on a minion, the pillar.
	Sources []*value.Dict
	// Env, if set, is where a returner that is not built in runs. The caller releases its Memo.
	Env *function.Env
	// Event is set if the record is an event, and not a return.
	Event bool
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

// Check refuses a returner that is not built in.
func Check(name string) error {
	if name != "rawfile_json" && name != "syslog" {
		return fmt.Errorf("the returner '%s' is not supported; use rawfile_json or syslog (%s)", name, extension.BorrowHint)
	}
	return nil
}

// CheckOn refuses a returner that the host cannot have.
func CheckOn(host *function.Host, name string) error {
	err := Check(name)
	if err != nil && extension.Find(host, extension.Returners, name, false) != nil {
		return nil
	}
	return err
}

// patience bounds one call of a returner that is not built in.
const patience = 2 * time.Minute

func toPlugin(ctx context.Context, plugin *extension.Plugin, record *value.Dict, o Options) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if o.Event {
		_, err := plugin.Call(ctx, o.Env, "event_return", []value.Value{value.NewList(record)}, nil)
		return err
	}
	record = record.Copy()
	if o.Profile != "" {
		record.Set("ret_config", o.Profile)
	}
	if o.Kwargs.Len() > 0 {
		record.Set("ret_kwargs", o.Kwargs)
	}
	_, err := plugin.Call(ctx, o.Env, "returner", []value.Value{record}, nil)
	return err
}

// Send hands one record to the named returner.
func Send(name string, record *value.Dict, o Options) error {
	return SendWithin(context.Background(), name, record, o)
}

// SendWithin is Send for as long as ctx lasts.
func SendWithin(ctx context.Context, name string, record *value.Dict, o Options) error {
	if o.Env != nil {
		if plugin := extension.Find(o.Env.Host, extension.Returners, name, Check(name) == nil); plugin != nil {
			return toPlugin(ctx, plugin, record, o)
		}
	}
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
