package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const getentLimit = 30 * time.Second

// The exit statuses with which getent answers that it has nothing.
const (
	noSuchDatabase = 1 // musl's getent lacks initgroups
	noSuchKey      = 2
	cannotList     = 3
)

// getent asks the system's name services, unless nsswitch.conf says that the database is only its file.
// It does not go through package proc, which needs this package to start a child as a user.
func getent(database, query string, keys ...string) (string, error) {
	if runtime.GOOS == "windows" || onlyFiles(database) {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), getentLimit)
	defer cancel()
	arguments := append([]string{query}, keys...)
	if len(keys) > 0 && strings.HasPrefix(keys[0], "-") {
		arguments = append([]string{"--"}, arguments...) // only then, since musl's getent does not know it
	}
	command := exec.CommandContext(ctx, "getent", arguments...)
	command.WaitDelay = time.Second
	out, err := command.Output()
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrNotFound): // without getent, the files are all there is
		return string(out), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("getent %s gave no answer in %v; see /etc/nsswitch.conf", query, getentLimit)
	case !ran:
		return "", fmt.Errorf("getent %s: %w", query, err)
	}
	status := exit.ExitCode()
	if status == noSuchKey || status == cannotList || status == noSuchDatabase && query != database {
		return "", nil
	}
	return "", fmt.Errorf("getent %s failed (%w): %s", query, err, strings.TrimSpace(string(exit.Stderr)))
}

func onlyFiles(database string) bool {
	for line := range strings.Lines(read("nsswitch.conf")) {
		if services, ok := strings.CutPrefix(line, database+":"); ok {
			return strings.TrimSpace(services) == "files"
		}
	}
	return false
}
