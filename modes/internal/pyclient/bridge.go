package pyclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"salt/modes/client"
	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/invoke"
	"salt/modes/minion"
	"salt/state/account"
	"salt/state/bind"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// Variable makes the binary the bridge, if it is set in the environment.
const Variable = "SALT_PYTHON_BRIDGE"

// request is what the Python package asks for.
type request struct {
	Do string `arg:"do,required"`
	// Overrides are the settings that the script changed in its opts.
	Overrides *value.Dict `arg:"overrides"`

	Functions []string      `arg:"fun"`
	Args      []value.Value `arg:"arg"`
	Kwargs    *value.Dict   `arg:"kwarg"`
	Async     bool          `arg:"async"`

	Target    value.Value   `arg:"tgt"`
	Kind      string        `arg:"tgt_type"`
	Delimiter string        `arg:"delimiter"`
	Timeout   time.Duration `arg:"timeout"`
	Returners string        `arg:"ret"`
	Metadata  value.Value   `arg:"metadata"`
	Subset    int           `arg:"subset"`
	Batch     string        `arg:"batch"`
	BatchWait time.Duration `arg:"batch_wait"`
	FailHard  bool          `arg:"failhard"`

	Tag string `arg:"tag"`

	Token    string `arg:"token"`
	Eauth    string `arg:"eauth"`
	Username string `arg:"username"`
	Password string `arg:"password"`

	Unknown *value.Dict `arg:"**"`
}

type bridge struct {
	request
	out, log io.Writer
}

// Serve answers the one request on in with lines on out. A failure is the last of them.
func Serve(ctx context.Context, in io.Reader, out, log io.Writer) error {
	b := bridge{out: out, log: log}
	text, err := io.ReadAll(in)
	var given *value.Dict
	if err == nil {
		given, err = extension.Decode(text)
	}
	if err == nil {
		err = bind.Arguments(&b.request, nil, given)
	}
	if err == nil && b.Unknown.Len() > 0 {
		err = fmt.Errorf("these arguments are not supported: %s", strings.Join(value.Texts(b.Unknown.Keys()), ", "))
	}
	if err == nil {
		err = b.serve(ctx)
	}
	if err != nil {
		return b.send("error", err.Error(), "code", string(wire.CodeOf(err)))
	}
	return nil
}

func (b bridge) send(pairs ...value.Value) error {
	line, err := extension.Encode(value.NewDict(pairs...))
	if err == nil {
		_, err = b.out.Write(line)
	}
	return err
}

func (b bridge) serve(ctx context.Context) error {
	source := config.Source{Overrides: b.Overrides}
	if b.Do == "minion_config" || b.Do == "call" {
		settings, err := source.Minion()
		if err != nil {
			return err
		}
		if b.Do == "call" {
			return b.call(ctx, settings)
		}
		return b.send("return", settings.Opts)
	}
	settings, err := source.Master()
	if err != nil {
		return err
	}
	master := client.Client{Socket: settings.Socket()}
	if b.Token != "" || b.Eauth != "" {
		master.Requester.Credentials = &wire.Credentials{Token: b.Token, Eauth: b.Eauth, Username: b.Username, Password: b.Password}
	}
	switch b.Do {
	case "master_config":
		return b.send("return", settings.Opts)
	case "publish":
		return b.publish(ctx, master)
	case "runner", "wheel":
		return b.runOnMaster(ctx, master)
	case "listen":
		return b.listen(ctx, master)
	case "fire":
		data, err := wire.Pack(b.Kwargs.Copy())
		if err == nil {
			_, err = wire.PostEvent.Call(ctx, master.Socket, wire.EventPost{Event: wire.Event{Tag: b.Tag, Data: data}})
		}
		return master.Explain(err)
	}
	return fmt.Errorf("'%s' is unknown to this binary; write the package again with salt install --python-client", b.Do)
}

func (b bridge) calls() ([]wire.Call, error) {
	if len(b.Functions) == 0 {
		return nil, errors.New("name a function")
	}
	return invoke.NewCalls(b.Functions, b.Args, b.Kwargs)
}

func (b bridge) call(ctx context.Context, settings *config.Minion) error {
	calls, err := b.calls()
	if err := cmp.Or(err, daemon.Become(&settings.Common)); err != nil {
		return err
	}
	caller, err := minion.NewCaller(ctx, settings, b.log)
	if err != nil {
		return err
	}
	defer caller.Close()
	outcome := caller.Run(ctx, caller.Own(wire.Job{}, account.UserName(os.Geteuid()), calls[0]), false, nil)
	if outcome.Err != nil {
		return outcome.Err
	}
	return b.send("return", outcome.Value)
}

func (b bridge) publish(ctx context.Context, master client.Client) error {
	calls, badCall := b.calls()
	target, badTarget := invoke.NewTarget(b.Kind, b.Target)
	metadata, badMetadata := wire.Pack(b.Metadata)
	if err := errors.Join(badCall, badTarget, badMetadata); err != nil {
		return err
	}
	target.Delimiter = b.Delimiter
	returners := strings.FieldsFunc(b.Returners, func(r rune) bool { return r == ',' })
	p := wire.Publication{
		Job:     wire.Job{Calls: calls, Target: target, Metadata: metadata, Returners: returners},
		Timeout: b.Timeout, Subset: b.Subset, Async: b.Async,
	}
	if b.Batch != "" {
		p.Batch = &wire.Batch{Size: b.Batch, Wait: b.BatchWait, FailHard: b.FailHard}
	}
	_, err := master.Publish(ctx, p, func(tally *wire.Tally, news wire.Update) (err error) {
		if b.Async && news.Targets != nil {
			return b.send("jid", string(tally.JID), "minions", value.Strings(news.Targets))
		}
		for _, result := range news.Results {
			err = cmp.Or(err, b.send(
				"id", string(result.Minion), "answered", result.Status.Answered(), "jid", string(tally.JID),
				"ret", result.Shown(), "retcode", result.Return.Retcode, "out", result.Return.Outputter,
			))
		}
		return err
	})
	if wire.CodeOf(err) == wire.CodeNoMatch {
		return nil
	}
	return err
}

func (b bridge) runOnMaster(ctx context.Context, master client.Client) error {
	calls, err := b.calls()
	if err != nil {
		return err
	}
	call := wire.MasterCall{Call: calls[0], Wheel: b.Do == "wheel", Async: b.Async}
	last, err := master.Run(ctx, call, nil)
	if err != nil {
		return err
	}
	if last.Return == nil {
		return b.send("jid", string(last.JID))
	}
	result := function.Result{Value: last.Return.Value.Value(), Retcode: last.Return.Retcode}
	return b.send("record", invoke.MasterRecord(call, last.JID, last.User, result), "raised", last.Raised)
}

func (b bridge) listen(ctx context.Context, master client.Client) error {
	return master.Explain(wire.ListenEvents.Stream(ctx, master.Socket, master.Requester, func(event wire.Event) error {
		return b.send("tag", event.Tag, "data", event.Data.Value())
	}))
}
