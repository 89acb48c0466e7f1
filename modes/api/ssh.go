package api

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"salt/modes/client"
	"salt/state/bind"
	"salt/state/value"
	"salt/transport/wire"
)

// publishOverSSH takes only what the local client does. Where and how to connect is for the master's roster to say.
func publishOverSSH(ctx context.Context, master client.Client, command *value.Dict) ([]value.Value, error) {
	signature := bind.Of(reflect.TypeFor[localCommand]())
	for key := range command.All() {
		if !signature.Declares(value.Str(key)) {
			return nil, badRequest(fmt.Sprintf("the ssh client does not take '%.80s'; hosts and SSH options come from the master's roster", value.Str(key)))
		}
	}
	var c localCommand
	err := bind.Settings(&c, command)
	variant := ""
	if c.Batch != "" {
		variant = "batch"
	}
	p, packErr := c.publication(variant)
	if err := cmp.Or(err, packErr); err != nil {
		return nil, badRequest(err.Error())
	}
	p.Requester = master.Requester
	tally, all := &wire.Tally{}, value.NewDict()
	err = wire.PublishOverSSH.Stream(ctx, master.Socket, p, func(update wire.Update) error {
		for _, result := range tally.Take(update).Results {
			all.Set(string(result.Minion), value.NewDict(
				"id", string(result.Minion), "jid", string(tally.JID), "fun", p.Job.Calls[0].Function, "fun_args", value.NewList(c.Args...),
				"return", result.Shown(), "retcode", result.Exit(), "success", result.Exit() == 0,
			))
		}
		return nil
	})
	if wire.CodeOf(err) == wire.CodeNoMatch {
		err = nil
	}
	return []value.Value{all}, master.Explain(err)
}
