// Package logging builds a mode's logger from Salt's log settings. Every line is
// masked and kept to one line of plain text or JSON. A log that cannot be written
// never stops or delays the work that it describes.
package logging

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"salt/modes/config"
	"salt/state/secret"
	"salt/state/value"
)

// Audit is the level of a line that says who did what. It reaches the log file at every level but quiet.
const Audit = slog.LevelInfo + 1

const (
	critical = slog.LevelError + 4
	quiet    = slog.LevelError + 100
)

// ParseLevel reads one of Salt's level names.
func ParseLevel(name string) (slog.Level, error) {
	switch strings.ToLower(name) {
	case "all", "garbage", "trace", "debug":
		return slog.LevelDebug, nil
	case "profile", "info":
		return slog.LevelInfo, nil
	case "warning", "warn":
		return slog.LevelWarn, nil
	case "error":
		return slog.LevelError, nil
	case "critical":
		return critical, nil
	case "quiet":
		return quiet, nil
	}
	return 0, fmt.Errorf("'%s' is not a log level; use debug, info, warning, error, critical or quiet", name)
}

// New returns a logger that writes to console and to the config's log_file, which it opens on first use.
func New(settings *config.Common, console io.Writer, secrets *secret.Masker) (*slog.Logger, error) {
	secrets.Add(settings.Concealed...)
	consoleLevel, err := ParseLevel(settings.LogLevel)
	if err != nil {
		return nil, fmt.Errorf("log_level: %w", err)
	}
	fileLevel, err := ParseLevel(cmp.Or(settings.LogFileLevel, settings.LogLevel))
	if err != nil {
		return nil, fmt.Errorf("log_level_logfile: %w", err)
	}
	if settings.LogFormat != "text" && settings.LogFormat != "json" {
		return nil, fmt.Errorf("log_format is '%s'; use text or json", settings.LogFormat)
	}
	file, err := newSink(settings.LogFile)
	if err != nil {
		return nil, fmt.Errorf("log_file: %w", err)
	}
	return slog.New(&handler{
		console: console, consoleLevel: consoleLevel, file: file, fileLevel: fileLevel,
		json: settings.LogFormat == "json", secrets: secrets,
	}), nil
}

type handler struct {
	console                 io.Writer
	file                    sink
	consoleLevel, fileLevel slog.Level
	json                    bool
	secrets                 *secret.Masker
	attrs                   []slog.Attr
}

func (h *handler) toFile(level slog.Level) bool {
	return level >= h.fileLevel || level == Audit && h.fileLevel != quiet
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.consoleLevel || h.toFile(level)
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	extended := *h
	extended.attrs = slices.Concat(h.attrs, attrs)
	return &extended
}

func (h *handler) WithGroup(string) slog.Handler { return h }

func (h *handler) Handle(_ context.Context, record slog.Record) error {
	fields := value.NewDict()
	add := func(attr slog.Attr) bool {
		fields.Set(attr.Key, h.secrets.Text(attr.Value.Resolve().String()))
		return true
	}
	for _, attr := range h.attrs {
		add(attr)
	}
	record.Attrs(add)
	level, message := levelName(record.Level), h.secrets.Text(record.Message)

	var short, long string
	if h.json {
		object := value.NewDict("time", record.Time.UTC().Format("2006-01-02T15:04:05.000000Z"), "level", level, "msg", message)
		object.Update(fields)
		short, _ = value.JSON(object, value.JSONStyle{}) // it holds only text
		long = short
	} else {
		short = fmt.Sprintf("[%-8s] %s", level, indent(message))
		for key, text := range fields.All() {
			short += " " + value.Str(key) + "=" + quote(value.Str(text))
		}
		long = record.Time.Format("2006-01-02 15:04:05,000 ") + short
	}
	if record.Level >= h.consoleLevel {
		_, _ = io.WriteString(h.console, short+"\n")
	}
	if h.toFile(record.Level) {
		h.file.write(record.Level, long)
	}
	return nil
}

func levelName(level slog.Level) string {
	switch {
	case level >= critical:
		return "CRITICAL"
	case level >= slog.LevelError:
		return "ERROR"
	case level >= slog.LevelWarn:
		return "WARNING"
	case level >= slog.LevelInfo:
		return "INFO"
	}
	return "DEBUG"
}

// indent keeps a message of several lines readable, while no line of it can pass for a record of its own.
func indent(message string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimRight(message, "\n")), "\n", "\n    ")
}

func quote(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == '"' || !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
