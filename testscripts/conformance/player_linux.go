package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	stepPatience = 90 * time.Second
	quietGrains  = "enable_fqdns_grains: false\nenable_gpu_grains: false\n"
)

func environment() []string {
	return []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "USER=root", "SHELL=/bin/bash", "LANG=C.UTF-8", "TZ=UTC",
		// A binary built with the race detector reports to a file that fails the case, and exits at once.
		"GORACE=log_path=/run/race atexit_sleep_ms=0",
		"PEER=" + os.Getenv("PEER"),
	}
}

func write(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

type daemon struct {
	process *os.Process
	exited  chan struct{}
}

// player runs steps inside the machine.
type player struct {
	daemons map[string]daemon
	minion  string // the program
}

func (o order) playSteps() error {
	s, err := parse(o.Case)
	if err := errors.Join(err, os.Setenv("PEER", o.Peer)); err != nil {
		return err
	}
	for _, file := range s.files {
		if err := write("/"+file.Name, string(file.Data)); err != nil {
			return err
		}
	}
	p, results := player{map[string]daemon{}, "salt-minion"}, []Result{}
	if o.PeerMinions {
		p.minion = filepath.Join(o.Peer, p.minion)
		if err := write("/etc/salt/master.d/python-minions.conf", "python_minions: true\n"); err != nil {
			return err
		}
	}
	for i := 0; i < len(s.steps) && err == nil; i++ {
		var result Result
		if s.steps[i].command != "" {
			result, err = shell(s.steps[i].command)
		} else {
			err = p.direct(s.steps[i].directive)
		}
		if reports, _ := filepath.Glob("/run/race.*"); len(reports) > 0 {
			report, _ := os.ReadFile(reports[0])
			err = errors.New(string(report))
		}
		if err != nil {
			result.Error = err.Error()
		}
		results = append(results, result)
	}
	return json.NewEncoder(os.Stdout).Encode(results)
}

// shell collects output in files, since what a command leaves in the background would hold a pipe open.
func shell(command string) (Result, error) {
	var streams [2]*os.File
	for i := range streams {
		file, err := os.CreateTemp("/run", "output")
		if err != nil {
			return Result{}, err
		}
		defer file.Close()
		_ = os.Remove(file.Name())
		streams[i] = file
	}
	ctx, cancel := context.WithTimeout(context.Background(), stepPatience)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", command)
	bash.Env, bash.Stdout, bash.Stderr = environment(), streams[0], streams[1]
	if err := bash.Run(); ctx.Err() != nil || bash.ProcessState == nil {
		return Result{}, fmt.Errorf("no answer in %v: %w", stepPatience, err)
	}
	content := func(file *os.File) string {
		text, _ := os.ReadFile(fmt.Sprint("/proc/self/fd/", file.Fd()))
		return string(text)
	}
	return Result{Status: bash.ProcessState.ExitCode(), Stdout: content(streams[0]), Stderr: content(streams[1])}, nil
}

func (p player) until(command string) error {
	for deadline := time.Now().Add(stepPatience); ; time.Sleep(50 * time.Millisecond) {
		last, err := shell(command)
		if err != nil || last.Status == 0 {
			return err
		}
		for name, d := range p.daemons {
			select {
			case <-d.exited:
				log, _ := os.ReadFile("/run/" + name + ".log")
				return fmt.Errorf("%s exited: %s", name, log)
			default:
			}
		}
		if time.Now().After(deadline) {
			return errors.New("never held: " + last.Stdout + last.Stderr)
		}
	}
}

func (p player) start(name string) error {
	command := exec.Command("salt-" + name)
	if dir := "/etc/minions/" + name; name != "master" && name != "api" {
		command = exec.Command(p.minion, "-c", dir)
		if _, err := os.Stat(dir + "/minion"); err != nil {
			settings := fmt.Sprintf("id: %s\nmaster: 127.0.0.1\nacceptance_wait_time: 1\nroot_dir: /var/minions/%[1]s\n", name)
			if err := write(dir+"/minion", settings+quietGrains); err != nil {
				return err
			}
		}
	}
	log, err := os.OpenFile("/run/"+name+".log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	command.Env, command.Stdout, command.Stderr, command.SysProcAttr = environment(), log, log, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	d := daemon{command.Process, make(chan struct{})}
	go func() { _ = command.Wait(); close(d.exited) }()
	p.daemons[name] = d
	if err := write("/run/"+name+".pid", fmt.Sprintln(d.process.Pid)); err != nil || name != "master" {
		return err
	}
	return p.until("ss -Hltn sport = 4506 | grep -q .")
}

func (p player) end(name string, signal syscall.Signal) error {
	d, ok := p.daemons[name]
	if !ok {
		return fmt.Errorf("%s was not started", name)
	}
	delete(p.daemons, name)
	if signal == syscall.SIGKILL {
		_ = syscall.Kill(-d.process.Pid, signal)
	} else {
		_ = d.process.Signal(signal)
	}
	select {
	case <-d.exited:
		return nil
	case <-time.After(stepPatience):
		return fmt.Errorf("%s did not stop", name)
	}
}

func (p player) direct(directive string) error {
	verb, rest, _ := strings.Cut(directive, " ")
	names := strings.Fields(rest)
	each := func(names []string, act func(string) error) error {
		for _, name := range names {
			if err := act(name); err != nil {
				return err
			}
		}
		return nil
	}
	switch verb {
	case "until":
		return p.until(rest)
	case "start":
		return each(names, p.start)
	case "stop":
		return each(names, func(name string) error { return p.end(name, syscall.SIGTERM) })
	case "kill":
		return each(names, func(name string) error { return p.end(name, syscall.SIGKILL) })
	case "fleet":
		if err := each(append([]string{"master"}, names...), p.start); err != nil || len(names) == 0 {
			return err
		}
		return p.until(fmt.Sprintf("salt -t 2 -L %s test.ping --out=txt | grep -c ': True$' | grep -qx %d", strings.Join(names, ","), len(names)))
	}
	return fmt.Errorf("unknown directive @%s", verb)
}
