package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"salt/modes/internal/convert"
	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// conversion changes one host's minion, by ordinary jobs.
type conversion struct {
	*Server
	args convertArgs
	user string
	id   wire.MinionID

	configDir   string
	differences []string
	// begun is set once the host has been told to change.
	begun bool
}

func kindOf(p *peer) convert.Minion {
	if p.Guarantees().Spools {
		return convert.Ours
	}
	return convert.Python
}

func (c *conversion) publication(name string, args []value.Value, kwargs *value.Dict) (wire.Publication, error) {
	call, err := invoke.NewCall(name, args, kwargs)
	target, badTarget := invoke.NewTarget("list", value.NewList(string(c.id)))
	return wire.Publication{Job: wire.Job{Calls: []wire.Call{call}, Target: target}}, errors.Join(err, badTarget)
}

// call returns what a function returned, and an error too if it failed.
func (c *conversion) call(ctx context.Context, name string, kwargs *value.Dict, args ...value.Value) (value.Value, error) {
	publication, err := c.publication(name, args, kwargs)
	if err != nil {
		return nil, err
	}
	publication.Timeout = max(c.Config.Timeout, time.Minute)
	tally, err := c.Collect(ctx, c.user, publication)
	if err != nil || len(tally.Results) != 1 {
		return nil, cmp.Or(err, errors.New("the minion did not answer"))
	}
	result := tally.Results[0]
	if result.Exit() != 0 {
		return result.Shown(), fmt.Errorf("%s failed: %.2000s", name, value.Str(result.Shown()))
	}
	return result.Shown(), nil
}

// run returns the output of a program.
func (c *conversion) run(ctx context.Context, argv ...string) (string, error) {
	result, err := c.call(ctx, "cmd.run_all", value.NewDict("python_shell", false, "output_loglevel", "quiet"), value.Strings(argv))
	ran, ok := result.(*value.Dict)
	if ok && ran.Get("retcode") != 0 {
		err = fmt.Errorf("%s failed: %.2000s", strings.Join(argv, " "), cmp.Or(ran.Text("stderr"), ran.Text("stdout")))
	}
	return ran.Text("stdout"), err
}

func (c *conversion) setting(ctx context.Context, name string) (string, error) {
	setting, err := c.call(ctx, "config.option", nil, name)
	if text, _ := setting.(string); err != nil || path.IsAbs(text) {
		return text, err
	}
	return "", fmt.Errorf("its %s is not a path on Linux; install our minion there by hand", name)
}

// survey finds where the minion's config is, unless it is of the wanted kind already.
func (c *conversion) survey(ctx context.Context, wanted convert.Minion) (done bool, err error) {
	daemon := c.fleet.daemon(c.id)
	if daemon == nil {
		return false, errors.New("it is not connected")
	}
	if kindOf(daemon) == wanted {
		return true, nil
	}
	file, err := c.setting(ctx, "conf_file")
	c.configDir = path.Dir(file)
	return false, err
}

func (c *conversion) toOurs(ctx context.Context) (string, error) {
	if done, err := c.survey(ctx, convert.Ours); done || err != nil {
		return "It is our minion already.", err
	}
	cache, err := c.setting(ctx, "cachedir")
	if err != nil {
		return "", err
	}
	stage := path.Join(cache, "convert")
	program := path.Join(stage, "salt")
	// What is left if this fails is only cache.
	defer func() { _, _ = c.call(ctx, "file.remove", nil, stage) }()
	if err := c.deliver(ctx, program); err != nil {
		return "", err
	}
	if _, err := c.run(ctx, program, "minion", "-c", c.configDir, "--check-config"); err != nil {
		return "", err
	}
	if err := c.compare(ctx, program); err != nil {
		return "", err
	}
	switch {
	case len(c.differences) > 0 && !c.args.Force:
		return "", errors.New("our minion would not do the same; mend the differences, or give force=True")
	case c.args.Test:
		return "It would be converted.", nil
	}
	return "It is converted.", c.change(ctx, program, convert.Ours)
}

func (c *conversion) toPython(ctx context.Context) (string, error) {
	if done, err := c.survey(ctx, convert.Python); done || err != nil {
		return "It is a Python minion already.", err
	}
	if record, err := c.ring.Lookup(ctx, c.id); err != nil || record.RSA == "" {
		return "", cmp.Or(err, errors.New("no RSA key is accepted for it, so a Python minion could not sign in"))
	}
	if c.args.Test {
		return "It would be a Python minion again.", nil
	}
	return "It is a Python minion again.", c.change(ctx, convert.Program, convert.Python)
}

func (c *conversion) deliver(ctx context.Context, program string) error {
	found, err := c.call(ctx, "grains.item", nil, "kernel", "cpuarch")
	if err != nil {
		return err
	}
	grains, _ := found.(*value.Dict)
	if grains.Text("kernel") != "Linux" {
		return errors.New("only Linux hosts can be converted; install our minion there by hand")
	}
	system := "Linux " + grains.Text("cpuarch")
	binary, err := c.binaries().Stat(ctx, binariesSaltenv, system)
	if err != nil {
		return err
	}
	options := value.NewDict("saltenv", binariesSaltenv, "makedirs", true)
	if _, err := c.call(ctx, "cp.get_file", options, "salt://"+system, program); err != nil {
		return err
	}
	if hash, err := c.call(ctx, "file.get_hash", nil, program, "sha256"); err != nil || hash != binary.Hash {
		return cmp.Or(err, errors.New("the binary did not arrive whole"))
	}
	_, err = c.run(ctx, "chmod", "700", program)
	return err
}

// change has the host switch, and confirms that through the new minion.
func (c *conversion) change(ctx context.Context, program string, to convert.Minion) error {
	patience := strconv.Itoa(int(c.args.Timeout.Seconds()))
	_, err := c.run(ctx, program, "install", "--convert", string(to), "--convert-timeout", patience, "--config-dir", c.configDir)
	if err != nil {
		return err
	}
	argv := value.NewList("systemctl", "enable", "--now", convert.Unit)
	start, err := c.publication("cmd.run_all", []value.Value{argv}, value.NewDict("python_shell", false))
	if err != nil {
		return err
	}
	former := c.fleet.daemon(c.id)
	c.begun = true
	if err := c.PublishFor(ctx, c.user, start); err != nil {
		return err
	}
	// Both minions may be slow to stop and to start.
	const goingBack = 3 * time.Minute
	for deadline := time.Now().Add(c.args.Timeout + goingBack); time.Now().Before(deadline); {
		if err := function.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		switch daemon := c.fleet.daemon(c.id); {
		case daemon == nil || daemon == former:
		case kindOf(daemon) == to:
			former = daemon
			if _, err := c.call(ctx, "file.rename", nil, convert.Unconfirmed, convert.Confirmed); err == nil {
				return nil
			}
		default:
			former = daemon
			if why, err := c.call(ctx, "file.read", nil, convert.Failure); err == nil {
				return fmt.Errorf("it went back to its former minion: %s", value.Str(why))
			}
		}
	}
	return fmt.Errorf("neither minion has answered; on the host, see journalctl -u %s", convert.Unit)
}
