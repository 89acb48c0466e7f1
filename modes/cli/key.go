package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"salt/modes/daemon"
	"salt/modes/invoke"
	"salt/modes/master"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

type saltKey struct {
	masterTool
	// act and match are the one action that the flags chose.
	act, match          string
	every               map[string]*bool
	include             map[wire.Standing]*bool
	includeAll          bool
	yes, quiet          bool
	generate, directory string

	offline *master.Offline
}

func keyCommand() command {
	c := &saltKey{masterTool: newMasterTool(), every: map[string]*bool{}, include: map[wire.Standing]*bool{}}
	var flags []cli.Flag
	for _, a := range []struct{ act, letter, some, all string }{
		{"list", "l", "list the keys of one `STANDING`: accepted, unaccepted, rejected, denied or all", "list all keys"},
		{"accept", "a", "accept the waiting keys that match `GLOB`", "accept all waiting keys"},
		{"reject", "r", "reject the waiting keys that match `GLOB`", "reject all waiting keys"},
		{"delete", "d", "delete the keys that match `GLOB`", "delete all keys"},
		{"print", "p", "print the public keys that match `GLOB`", "print all public keys"},
		{"finger", "f", "print the fingerprints that match `GLOB`", "print all fingerprints, the master's too"},
	} {
		c.every[a.act] = new(false)
		flags = append(flags,
			parsed(a.act+" "+a.letter, a.some, func(match string) error { return c.choose(a.act, match) }),
			toggle(c.every[a.act], a.act+"-all "+strings.ToUpper(a.letter), a.all))
	}
	for _, standing := range []wire.Standing{wire.Accepted, wire.Rejected, wire.Denied} {
		c.include[standing] = new(false)
		flags = append(flags, toggle(c.include[standing], "include-"+string(standing), "also accept or reject "+string(standing)+" keys"))
	}
	return command{run: c.run, flags: slices.Concat(flags, []cli.Flag{
		toggle(&c.includeAll, "include-all", "also accept rejected keys, or reject accepted ones"),
		toggle(&c.yes, "yes y", "do not ask for confirmation"),
		toggle(&c.quiet, "quiet q", "print nothing"),
		text(&c.generate, "gen-keys", "write a new key pair to `NAME`.pem and NAME.pub"),
		count(new(int), "keysize", "not needed, whatever the `BITS`: keys are Ed25519"),
		text(&c.directory, "gen-keys-dir", "write it in `DIR`"),
	}, c.flagsWith("log-level", "auth eauth external-auth"))}
}

func (c *saltKey) choose(act, match string) error {
	if c.act != "" && c.act != act {
		return fmt.Errorf("choose one action, not %s and %s", c.act, act)
	}
	c.act, c.match = act, match
	return nil
}

func (c *saltKey) run(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return usagef("'%s' belongs to no flag; give several ids with commas between them", args[0])
	}
	for act, chosen := range c.every {
		if *chosen {
			if err := c.choose(act, map[bool]string{true: "all", false: "*"}[act == "list"]); err != nil {
				return usageError{err}
			}
		}
	}
	if c.generate != "" {
		return generateKeys(filepath.Join(c.directory, c.generate))
	}
	if c.quiet {
		c.outputter = "quiet"
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	defer func() { c.offline.Close() }()
	if c.act == "accept" || c.act == "reject" || c.act == "delete" {
		return c.change(ctx)
	}
	found, err := c.wheel(ctx, cmp.Or(c.act, "list"), cmp.Or(c.match, "all"), nil)
	if err != nil {
		return err
	}
	if c.act == "" || c.act == "list" {
		found.Delete("local")
	} else if found.Len() == 0 {
		return fmt.Errorf("the key glob '%s' does not match any keys", c.match)
	}
	return c.show(found, "key")
}

// wheel runs a key function in the master, or on its folders if it is not running.
func (c *saltKey) wheel(ctx context.Context, name string, match value.Value, kwargs *value.Dict) (*value.Dict, error) {
	kwargs = kwargs.Copy()
	kwargs.Set("match", match)
	call, err := invoke.NewCall("key."+name, nil, kwargs)
	if err != nil {
		return nil, err
	}
	last, err := c.reach(ctx, wire.MasterCall{Call: call, Wheel: true})
	if c.offline != nil {
		return c.offline.Wheel(ctx, operator(), call)
	}
	if err != nil {
		return nil, refusal(err)
	}
	if last.Raised {
		return nil, errors.New(strings.TrimPrefix(value.Str(last.Return.Value.Value()), "ERROR: "))
	}
	return last.Return.Value.Dict(), nil
}

// claimPatience is how long a master may hold its folders without answering, as it does while it starts or stops.
const claimPatience = 30 * time.Second

// reach has the master run the call, or else opens its folders.
func (c *saltKey) reach(ctx context.Context, call wire.MasterCall) (last wire.MasterUpdate, err error) {
	began, pause := time.Now(), link.Backoff{First: 20 * time.Millisecond, Cap: 500 * time.Millisecond}
	for c.offline == nil {
		if last, err = c.master.Run(ctx, call, nil); !errors.Is(err, link.ErrNotListening) || c.master.Requester.Credentials != nil {
			break
		}
		if c.offline, err = master.OpenOffline(ctx, c.settings); !errors.Is(err, daemon.ErrRunning) || time.Since(began) > claimPatience || !pause.Wait(ctx) {
			break
		}
	}
	return last, err
}

func (c *saltKey) say(format string, args ...any) {
	if !c.quiet {
		fmt.Printf(format+"\n", args...)
	}
}

// change shows the keys that it would act on, and then acts on exactly those.
func (c *saltKey) change(ctx context.Context) error {
	found, err := c.wheel(ctx, "name_match", c.match, nil)
	if err != nil {
		return err
	}
	standings, kwargs := []string{"unaccepted"}, value.NewDict()
	for _, standing := range []wire.Standing{wire.Accepted, wire.Rejected, wire.Denied} {
		switch already := string(standing) == c.act+"ed"; {
		case c.act == "delete":
			standings = append(standings, string(standing))
		case !already && (*c.include[standing] || c.includeAll && standing != wire.Denied):
			standings = append(standings, string(standing))
			kwargs.Set("include_"+string(standing), true)
		default:
			found.Delete(storage.FolderOf(standing))
		}
	}
	if last := len(standings) - 1; found.Len() == 0 {
		kinds := strings.TrimPrefix(strings.Join(standings[:last], ", ")+" or "+standings[last], " or ")
		c.say("The key glob '%s' does not match any %s keys.", c.match, kinds)
		if *c.every[c.act] {
			return nil // there was nothing to do, and no name could have been mistyped
		}
		return exit{status: statusFailure}
	}
	past := strings.TrimSuffix(c.act, "e") + "ed"
	c.say("The following keys are going to be %s:", past)
	if err := errors.Join(c.show(found, "key"), c.confirm(ctx)); err != nil {
		return err
	}
	done, err := c.wheel(ctx, c.act, found, kwargs)
	if c.act == "delete" && err == nil {
		done = found
	}
	for _, ids := range done.All() {
		for _, id := range value.Listify(ids) {
			c.say("Key for minion %s %s.", id, past)
		}
	}
	return err
}

func (c *saltKey) confirm(ctx context.Context) error {
	if c.yes {
		return nil
	}
	question, fallback := "Proceed? [n/Y] ", "y"
	if c.act == "delete" {
		question, fallback = "Proceed? [N/y] ", "n"
	}
	answer, err := prompt(ctx, os.Stdout, question, false)
	if err != nil {
		return fmt.Errorf("%w; use -y to go ahead without being asked", err)
	}
	if !strings.HasPrefix(strings.ToLower(cmp.Or(strings.TrimSpace(answer), fallback)), "y") {
		return exit{status: statusFailure}
	}
	return nil
}

func generateKeys(path string) error {
	if _, err := os.Lstat(path + ".pem"); err == nil {
		return fmt.Errorf("%s.pem exists; remove it, or choose another name", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return pki.Generate().Save(path)
}
