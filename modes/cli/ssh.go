package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"salt/modes/client"
	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/internal/overssh"
	"salt/modes/invoke"
	"salt/modes/master"
	"salt/modes/minion"
	"salt/modes/progress"
	"salt/state/value"
	"salt/transport/wire"
)

// statusAggregate is how salt-ssh exits if any host failed.
const statusAggregate = 20

type saltSSH struct {
	saltCommand
	raw, listHosts, askPassword, remember bool
}

func sshCommand() command {
	c := &saltSSH{saltCommand: saltCommand{masterTool: newMasterTool(), separator: ","}}
	return command{arguments: "'<target>' <function> [arguments]", run: c.run, flags: slices.Concat(
		c.targetFlags.flags(&c.compound, "compound C"), c.rosterFlags(), c.loginFlags(), c.batchFlags(),
		[]cli.Flag{
			toggle(&c.raw, "raw-shell raw r", "run a shell command, and send no binary"),
			c.setting("max-procs", "ssh_max_procs", "reach at most `N` hosts at once (default: 25)"),
			c.switchFor("wipe w", "ssh_wipe", true, "remove the binary and its cache from each host afterwards"),
			c.switchFor("rand-thin-dir W", "rand_thin_dir", true, "use a new folder on each host, and remove it afterwards"),
			toggle(&c.static, "static s", "print all results at the end, as one document"),
			toggle(&c.progress, "progress p", "report each state on standard error as it ends"),
			toggle(&c.verbose, "verbose v", "print the job id"),
			toggle(new(bool), "refresh refresh-cache regen-thin thin t relenv pre-flight thin-exclude-saltexts",
				"not needed: nothing goes stale, and no Python is sent"),
			text(new(string), "extra-filerefs min-extra-modules thin-extra-modules python2-bin python3-bin",
				"not needed, whatever the `VALUE`: a host asks for the files that it uses, and no Python is sent"),
		},
		c.jobFlags.flags("metadata"), c.configFlags.flags(), c.printer.flags(), toolFlags(),
	)}
}

func (c *saltSSH) rosterFlags() []cli.Flag {
	return []cli.Flag{
		c.setting("roster", "roster", "find hosts in the roster `KIND`: flat, sshconfig, ansible, scan or cache"),
		parsed("roster-file", "read the roster from `FILE` (default: roster, beside the config)", func(path string) (err error) {
			if !strings.HasPrefix(path, "~/") {
				path, err = filepath.Abs(path)
			}
			c.Overrides.Set("roster_file", path)
			return err
		}),
		toggle(&c.listHosts, "hosts H", "list the roster's hosts, and run nothing"),
		toggle(&c.remember, "update-roster", "add a host that is named outright to the flat roster"),
		c.setting("scan-ports", "ssh_scan_ports", "the scan roster tries these `PORTS`, with commas between"),
		c.setting("scan-timeout", "ssh_scan_timeout", "and waits `SECONDS` for each"),
	}
}

func (c *saltSSH) loginFlags() []cli.Flag {
	options := value.NewList()
	return []cli.Flag{
		c.setting("user", "ssh_user", "log in as `USER` where the roster names none (default: root)"),
		c.setting("priv", "ssh_priv", "log in with the key in `FILE`"),
		c.setting("priv-passwd", "ssh_priv_passwd", "unlock that key with `PASSPHRASE`"),
		c.setting("passwd", "ssh_passwd", "log in with `PASSWORD`; --askpass keeps it off the command line"),
		toggle(&c.askPassword, "askpass", "ask for the password"),
		c.switchFor("key-deploy", "ssh_key_deploy", true, "first add our public key to each login's authorized_keys"),
		c.switchFor("identities-only", "ssh_identities_only", true, "offer only the keys that are named"),
		c.switchFor("sudo", "ssh_sudo", true, "run through sudo"),
		c.switchFor("ignore-host-keys i", "ignore_host_keys", true, "accept a host key that is unknown or has changed"),
		c.switchFor("no-host-keys", "no_host_keys", true, "neither check nor remember host keys"),
		c.setting("remote-port-forwards", "ssh_remote_port_forwards", "forward `PORTS` as ssh -R does, with commas between"),
		c.switchFor("disable-keepalive", "ssh_keepalive", false, "send no keep-alive probes"),
		c.setting("keepalive-interval", "ssh_keepalive_interval", "send them every `SECONDS`"),
		c.setting("keepalive-count-max", "ssh_keepalive_count_max", "give up after `N` of them"),
		parsed("ssh-option", "pass `OPTION` to ssh, as its -o does", func(option string) error {
			options.Append(option)
			c.Overrides.Set("ssh_options", options)
			return nil
		}),
	}
}

// switchFor declares a flag without a value that overrides one key.
func (c *configFlags) switchFor(names, key string, setting bool, usage string) cli.Flag {
	flag := toggle(new(bool), names, usage).(*cli.BoolFlag)
	flag.Action = func(*cli.Context, bool) error {
		c.Overrides.Set(key, setting)
		return nil
	}
	return flag
}

func (c *saltSSH) run(ctx context.Context, args []string) (err error) {
	daemon.CollectLazily()
	if c.listHosts && len(args) == 0 {
		args = []string{"*"}
	}
	if len(args) < 2 && !c.listHosts {
		return usagef("name a target and a function, as in: salt-ssh '*' test.ping")
	}
	if c.job.Target, err = c.target(args[0], c.compound); err != nil {
		return err
	}
	session, err := c.openSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if c.listHosts {
		hosts, err := session.Hosts(ctx, c.job.Target)
		if err != nil {
			return refusal(err)
		}
		return c.show(value.From(hosts), "")
	}
	if err := errors.Join(c.readJob(args[1:]), c.readBatch()); err != nil {
		return err
	}
	return c.publish(ctx, session)
}

func (c *saltSSH) openSession(ctx context.Context) (_ *master.SSH, err error) {
	for _, key := range []string{"ssh_passwd", "ssh_priv_passwd"} {
		if c.Overrides.Has(key) {
			c.Overrides.Set(key, strings.Clone(c.Overrides.Text(key)))
		}
	}
	daemon.HideValues("--passwd", "--priv-passwd")
	if c.askPassword {
		password, err := prompt(ctx, os.Stderr, "Password: ", true)
		if err != nil {
			return nil, err
		}
		c.Overrides.Set("ssh_passwd", password)
	}
	c.Overrides.Set("__cli", "salt-ssh")
	if c.settings, err = c.Master(); err != nil {
		return nil, err
	}
	for _, warning := range c.settings.Warnings {
		fmt.Fprintln(os.Stderr, warning)
	}
	if !c.Overrides.Has("log_file") {
		c.settings.LogFile = c.settings.Opts.Text("ssh_log_file")
	}
	if c.settings.LogFile == "" {
		c.settings.LogFile = os.DevNull
	}
	if err := c.open(c.settings.Opts); err != nil {
		return nil, err
	}
	return master.OpenSSH(c.settings, master.SSHOptions{Console: os.Stderr, Known: c.knownToMaster, AdHoc: true, Remember: c.remember})
}

// knownToMaster asks the running master, whose store no one else may open.
func (c *saltSSH) knownToMaster(ctx context.Context, target wire.Target) (map[wire.MinionID]*value.Dict, error) {
	known := map[wire.MinionID]*value.Dict{}
	for _, table := range []string{"grains", "pillar"} {
		call, err := invoke.NewCall("cache."+table, nil, value.NewDict("tgt", target.Expression.Value(), "tgt_type", target.Kind))
		if err != nil {
			return nil, err
		}
		last, err := client.Client{Socket: c.settings.Socket()}.Run(ctx, wire.MasterCall{Call: call}, nil)
		if err != nil {
			return nil, err
		}
		if last.Raised {
			return nil, errors.New(value.Str(last.Return.Value.Value()))
		}
		for key, data := range last.Return.Value.Dict().All() {
			id := wire.MinionID(value.Str(key))
			known[id] = known[id].Copy()
			known[id].Set(table, data)
		}
	}
	return known, nil
}

func (c *saltSSH) readJob(words []string) error {
	if !c.raw {
		return c.readCalls(words[0], words[1:])
	}
	call, err := invoke.NewCall(master.RawShell, []value.Value{strings.Join(words, " ")}, nil)
	c.job.Calls = []wire.Call{call}
	return err
}

func (c *saltSSH) publish(ctx context.Context, session *master.SSH) error {
	c.describe(c.job.Calls[0])
	live := c.publication.Batch != nil || strings.HasPrefix(c.job.Calls[0].Function, "state.")
	c.display = progress.New(os.Stderr, live, c.progress, c.colorOn(os.Stderr))
	c.job.Progress, c.fleeting = c.display != nil, true
	c.publication.Job, c.tool, c.switched = c.job, &c.masterTool, c.batch.From > 0
	tally := &wire.Tally{}
	err := session.Publish(ctx, operator(), c.publication, func(update wire.Update) error { return c.take(tally, tally.Take(update)) })
	c.display.Close()
	if ctx.Err() != nil {
		return exit{statusFailure, "\nExiting on Ctrl-C. The job is being ended on each host that had it."}
	}
	if wire.CodeOf(err) == wire.CodeNoMatch {
		return exit{statusNoMatch, err.Error()}
	}
	outcome := c.finish(tally, err)
	failed, ok := errors.AsType[exit](outcome)
	if !ok || err != nil || failed.status == 0 {
		return outcome
	}
	if !tally.Batch {
		failed.message = ""
	}
	return exit{statusAggregate, failed.message}
}

// sshStage does one of the small jobs that salt-ssh has this binary do, on a host or for ssh.
func sshStage(ctx context.Context, stage string, args []string) error {
	_ = os.Unsetenv(overssh.Stage) // a command that a job runs may be this binary
	switch word, rest, _ := strings.Cut(stage, " "); word {
	case "verify":
		return overssh.Verify(rest)
	case "ask":
		return overssh.Ask(ctx, rest, strings.Join(args, " "), os.Stdout)
	case "run":
		// Either would end this process before it had ended its job's.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
		daemon.CollectLazily()
		nonce, from, _ := strings.Cut(rest, " ")
		fmt.Println(nonce, "running")
		// With a terminal, standard error would fall into the link.
		return minion.RunErrand(ctx, os.Stdin, os.Stdout, io.Discard, from)
	}
	return fmt.Errorf("%s is set, to something that this release does not know; unset it", overssh.Stage)
}

// isAcceptedMinion reports whether the master of these arguments has accepted a minion of this id.
func isAcceptedMinion(id string, args []string) bool {
	flags, _, _ := sortArguments(publishCommand().allFlags(), args)
	dir, _ := lastValue(flags, "config-dir")
	settings, err := config.Source{Dir: dir, Tolerant: true}.Master()
	if err != nil {
		return false
	}
	target, _ := invoke.NewTarget("list", value.NewList(id)) // a list of text always packs
	matched, _ := client.Client{Socket: settings.Socket()}.Preview(context.Background(), target)
	return len(matched) > 0
}
