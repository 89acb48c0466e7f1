// Package demo shows the product at work: a real master and minions, as processes
// on loopback in a scratch folder. It needs no privileges, and leaves nothing behind.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"salt/state/proc"
	"salt/state/value"
)

const (
	minions  = 4
	patience = time.Minute
	rollout  = `{% set site = opts.root_dir ~ '/site' %}
page:
  file.managed:
    - name: {{ site }}/index.html
    - contents: Release {{ pillar.release }} on {{ grains.id }}
    - makedirs: True

restart:
  cmd.run:
    - name: sleep 1; echo restarted
    - shell: /bin/sh
    - cwd: {{ site }}
    - onchanges:
      - file: page
`
	// healthy is the gate, which release 3 does not pass.
	healthy = `{% set page = salt['file.read'](opts.root_dir ~ '/site/index.html') %}
the page loads:
  test.{{ 'fail' if 'Release 3' in page else 'succeed' }}_without_changes
`
)

type stage struct {
	out          io.Writer
	dir, program string
	console      console
}

// Run gives the demonstration. With keep, the fleet then stays up until ctx ends.
func Run(ctx context.Context, out io.Writer, keep bool) (err error) {
	s := stage{out: out}
	if s.program, err = os.Executable(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "salt-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	if s.console, err = newConsole(); err != nil {
		return err
	}
	if err := s.furnish(); err != nil {
		return err
	}
	fleet, stop := context.WithCancelCause(ctx)
	var daemons sync.WaitGroup
	defer daemons.Wait()
	defer stop(nil)
	start := func(mode, name string) {
		daemons.Go(func() {
			_, err := proc.Context{}.Check(fleet, proc.Command{Argv: []string{s.program, mode, "-c", filepath.Join(s.dir, name)}})
			stop(fmt.Errorf("the demo's %s stopped: %w", name, err))
		})
	}
	fmt.Fprintf(out, "Starting a master and %d minions on loopback, in %s\n", minions, s.dir)
	start("master", "master")
	for n := 1; n <= minions; n++ {
		start("minion", fmt.Sprint("web", n))
	}
	if err := s.perform(fleet); err != nil || !keep {
		return err
	}
	if err := s.openConsole(fleet, start); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe fleet is still up, with more minions and some drift. Its console:\n\n"+
		"  http://%s/ui/\n  user:     %s\n  password: %s\n", s.console.address(), consoleUser, s.console.password)
	fmt.Fprintf(out, "\nOr in another terminal, try:\n\n"+
		"  export SALT_CONFIG_DIR=%[1]s/master SALT_SALTFILE= PATH=%[1]s/bin:$PATH\n  salt '*' grains.item os osrelease\n"+
		"  salt '*' -b 1,50%% state.apply rollout pillar='{release: 4}'\n  salt run drift.report by=state\n\n"+
		"The states are in %[1]s/states. Ctrl-C here stops the fleet and removes the folder.\n", s.dir)
	if <-fleet.Done(); ctx.Err() != nil {
		return nil
	}
	return context.Cause(fleet)
}

func freePort() (int, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return probe.Addr().(*net.TCPAddr).Port, probe.Close()
}

// furnish writes the configs, the states and the pillar.
func (s stage) furnish() error {
	port, err := freePort()
	for err == nil && port == s.console.port {
		port, err = freePort()
	}
	if err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(s.dir, name) }
	settings := func(pairs ...value.Value) string { return value.Repr(value.NewDict(pairs...)) + "\n" }
	files := map[string]string{
		"states/rollout.sls": rollout, "states/healthy.sls": healthy,
		"pillar/top.sls": "base:\n  '*': [release]\n", "pillar/release.sls": "release: 2\n",
		"states/baseline.sls": baseline, "states/database.sls": database, "db1/data": "", "db2/data": "",
		"states/top.sls": "base:\n  '*': [baseline]\n  'web*': [rollout]\n  'db*': [database]\n",
		"master/users":   consoleUser + ":" + s.console.password + "\n", "master/autosign": "web*\ndb*\ncache*\n",
		"master/master": settings(append(s.console.settings(in("master/users")),
			"root_dir", in("master"), "interface", "127.0.0.1", "ret_port", port, "autosign_file", in("master/autosign"),
			"file_roots", value.NewDict("base", value.NewList(in("states"))),
			"pillar_roots", value.NewDict("base", value.NewList(in("pillar"))))...),
	}
	ids := append(latecomers(), stranger)
	for n := 1; n <= minions; n++ {
		ids = append(ids, fmt.Sprint("web", n))
	}
	for i, id := range ids {
		files[id+"/minion"] = settings("root_dir", in(id), "id", id, "master", "127.0.0.1", "master_port", port,
			"grains", value.NewDict("zone", []string{"east", "west"}[i%2]))
	}
	for name, text := range files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(in(name)), 0o755), os.WriteFile(in(name), []byte(text), 0o644))
	}
	return errors.Join(err, os.Mkdir(in("bin"), 0o755), os.Symlink(s.program, in("bin/salt")))
}

func (s stage) command(args []string) proc.Command {
	return proc.Command{
		Argv: append([]string{s.program}, args...),
		// A Saltfile could name the config of a real fleet.
		Env: []string{"SALT_CONFIG_DIR=" + filepath.Join(s.dir, "master"), "SALT_SALTFILE="},
	}
}

func (s stage) salt(ctx context.Context, args ...string) (string, error) {
	result, err := proc.Context{}.Check(ctx, s.command(args))
	return result.Stdout, err
}

// show runs a command as the user would have typed it.
func (s stage) show(ctx context.Context, line string) (string, error) {
	printed, err := s.salt(ctx, strings.Fields(strings.ReplaceAll(line, "'", ""))...)
	fmt.Fprintf(s.out, "\n$ salt %s\n%s", line, printed)
	return printed, err
}

func (s stage) await(ctx context.Context, holds func(printed string) bool, args ...string) error {
	for {
		if printed, err := s.salt(ctx, args...); err == nil && holds(printed) {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s stage) perform(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the demo's fleet did not answer in time"))
	defer cancel()
	if err := s.await(ctx, func(up string) bool { return strings.Count(up, "web") == minions }, "run", "manage.present"); err != nil {
		return err
	}
	if _, err := s.show(ctx, "'*' test.ping --out=txt"); err != nil {
		return err
	}
	started, err := s.show(ctx, "'*' -b 2 --async state.apply rollout")
	if err != nil {
		return err
	}
	jid := regexp.MustCompile(`\d{20}`).FindString(started)
	for _, line := range []string{
		"run batch.status " + jid + " --out=yaml",
		"run jobs.watch " + jid + " --state-output=terse",
		"run batch.status " + jid + " --out=yaml",
	} {
		if _, err := s.show(ctx, line); err != nil {
			return err
		}
	}
	return s.stopBadRelease(ctx)
}

func (s stage) stopBadRelease(ctx context.Context) error {
	const line = "'*' -b 1,100% state.apply rollout pillar='{release: 3}' --state-output=terse \\\n" +
		"    --batch-check 'state.apply healthy' --batch-check-timeout 1 --batch-revert 'state.apply rollout'"
	fmt.Fprintln(s.out, "\nRelease 3 applies cleanly, but breaks the page. A gate stops it at the first minion.")
	fmt.Fprintf(s.out, "\n$ salt %s\n", line)
	args, _ := proc.Split(strings.ReplaceAll(line, "\\\n", "")) // it is well formed
	command := s.command(args)
	command.MergeStderr = true
	result, err := proc.Context{}.Run(ctx, command)
	fmt.Fprint(s.out, result.Stdout)
	if err == nil && !strings.Contains(result.Stdout, "was reverted") {
		err = errors.New("the demo's gate did not stop the release")
	}
	return err
}
