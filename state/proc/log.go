package proc

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/account"
)

// Program returns the program that a command line starts, without the variables set before it.
// It is all of a command that may be logged, since the rest may hold secrets.
func Program(line string) string {
	const enough = 4096
	words, err := Split(line[:min(len(line), enough)])
	if err != nil {
		// The line is cut within quotes, so only a plain first word is safe.
		first, _, _ := strings.Cut(strings.Join(strings.Fields(line[:min(len(line), enough)]), " "), " ")
		words = []string{first}
	}
	for _, word := range words {
		if !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// title names a command for the log. A shell goes by the first program of its line.
func (command Command) title() string {
	argv := command.Argv
	if len(argv) == 0 {
		return ""
	}
	if len(argv) > 2 && argv[1] == "-c" && strings.HasSuffix(argv[0], "sh") {
		return fmt.Sprintf("'%s' (through %s)", Program(argv[2]), filepath.Base(argv[0]))
	}
	return "'" + argv[0] + "'"
}

// logStart logs that a command is about to start, and returns what logs its end.
func (c Context) logStart(ctx context.Context, command Command) func(Result, error) {
	if c.Log == nil || !c.Log.Enabled(ctx, slog.LevelInfo) {
		return func(Result, error) {}
	}
	user := cmp.Or(command.User, c.User)
	if user == "" {
		user = account.UserName(os.Geteuid())
	}
	subject := fmt.Sprintf("%s as user '%s'", command.title(), user)
	place := ""
	if dir := cmp.Or(command.Dir, c.Dir); dir != "" {
		place = " in directory '" + dir + "'"
	}
	c.Log.Info("Executing command " + subject + place)
	started := time.Now()
	return func(result Result, err error) {
		took := time.Since(started).Round(100 * time.Microsecond)
		switch {
		case err != nil && result.PID == 0:
			c.Log.Info(fmt.Sprintf("Command %s did not start: %v", subject, err))
		case err != nil:
			c.Log.Info(fmt.Sprintf("Command %s was stopped after %s: %v", subject, took, err))
		case command.Background:
			c.Log.Info(fmt.Sprintf("Command %s runs in the background as PID %d", subject, result.PID))
		case result.TimedOut:
			c.Log.Info(fmt.Sprintf("Command %s timed out after %s", subject, took))
		default:
			c.Log.Info(fmt.Sprintf("Command %s ended after %s with retcode: %d", subject, took, result.Exit))
		}
	}
}
