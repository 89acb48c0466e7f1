package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"salt/modes/client"
	"salt/modes/internal/openid"
	"salt/modes/invoke"
	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

func clientNames() []string {
	return []string{"local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "ssh", "wheel", "wheel_async"}
}

func credentialsIn(command *value.Dict) wire.Credentials {
	if token := command.Text("token"); token != "" {
		return wire.Credentials{Token: token}
	}
	return wire.Credentials{Eauth: command.Text("eauth"), Username: command.Text("username"), Password: command.Text("password")}
}

// run carries out one command, with the credentials that it holds. Only local_batch has other than one result.
func (s *Server) run(r *http.Request, command *value.Dict) ([]value.Value, error) {
	name, credentials := command.Text("client"), credentialsIn(command)
	err := s.checkAddress(r, credentials.Username)
	// An ID token names its user itself, and api_acl must see that name.
	if credentials.Password == "" || credentials.Eauth == openid.Backend {
		_, err = s.session(r, credentials)
	}
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(clientNames(), name):
		return nil, badRequest(fmt.Sprintf("Invalid client specified: '%s'", name))
	case !slices.Contains(s.enabled, name):
		return nil, badRequest(fmt.Sprintf("Client disabled: '%s'. Add to 'netapi_enable_clients' master config option to enable.", name))
	}
	for _, key := range []string{"client", "token", "eauth", "username", "password"} {
		command.Delete(key)
	}
	credentials.Address = remoteHost(r)
	master := client.Client{Socket: s.master.Socket(), Requester: wire.Requester{Credentials: &credentials}}
	kind, variant, _ := strings.Cut(name, "_")
	if kind == "local" {
		return publish(r.Context(), master, variant, command)
	}
	if kind == "ssh" {
		return publishOverSSH(r.Context(), master, command)
	}
	result, err := runOnMaster(r.Context(), master, wire.MasterCall{Wheel: kind == "wheel", Async: variant == "async"}, command)
	return []value.Value{result}, err
}

type localCommand struct {
	Target      value.Value   `arg:"tgt,required"`
	Kind        string        `arg:"tgt_type,alias=expr_form"`
	Delimiter   string        `arg:"delimiter"`
	Functions   []string      `arg:"fun,required"`
	Args        []value.Value `arg:"arg"`
	Kwargs      *value.Dict   `arg:"kwarg"`
	Timeout     time.Duration `arg:"timeout"`
	WaitOffline time.Duration `arg:"wait_offline"`
	FullReturn  bool          `arg:"full_return"`
	Metadata    value.Value   `arg:"metadata"`
	Returners   string        `arg:"ret"`
	ReturnerSet string        `arg:"ret_config"`
	Subset      int           `arg:"subset,alias=sub" default:"3"`
	Batch       string        `arg:"batch"`
	BatchWait   time.Duration `arg:"batch_wait"`
	MaxFail     string        `arg:"batch_max_fail"`
	FailHard    bool          `arg:"failhard"`
	JID         wire.JID      `arg:"jid"`
	Raw         value.Value   `arg:"raw,unsupported"`
	invoke.GateArgs
}

func (c localCommand) publication(variant string) (p wire.Publication, err error) {
	p = wire.Publication{Timeout: c.Timeout, WaitOffline: c.WaitOffline, Async: variant == "async"}
	if p.Job.Calls, err = invoke.NewCalls(c.Functions, c.Args, c.Kwargs); err != nil {
		return p, err
	}
	p.Job.JID = c.JID
	target, targetErr := invoke.NewTarget(c.Kind, c.Target)
	metadata, metadataErr := wire.Pack(c.Metadata)
	target.Delimiter = c.Delimiter
	p.Job.Target, p.Job.Metadata = target, metadata
	p.Job.Returners, p.Job.ReturnerConfig = strings.Fields(strings.ReplaceAll(c.Returners, ",", " ")), c.ReturnerSet
	gates, err := c.Gates(func(name string) string { return name })
	switch {
	case variant == "batch", variant == "async" && c.Batch != "":
		p.Batch = &wire.Batch{Size: cmp.Or(c.Batch, "10%"), Wait: c.BatchWait, MaxFail: c.MaxFail, FailHard: c.FailHard, Gates: gates}
	case gates != nil:
		err = errors.New("batch_check and its kin need the client local_batch, or local_async with batch")
	case variant == "subset" && err == nil:
		if p.Subset = c.Subset; c.Subset < 1 {
			err = errors.New("subset must be above 0")
		}
	}
	return p, errors.Join(err, targetErr, metadataErr)
}

func publish(ctx context.Context, master client.Client, variant string, command *value.Dict) (results []value.Value, err error) {
	var c localCommand
	err = bind.Settings(&c, command)
	p, packErr := c.publication(variant)
	if err := cmp.Or(err, packErr); err != nil {
		return nil, badRequest(err.Error())
	}
	all := value.NewDict()
	tally, err := master.Publish(ctx, p, func(tally *wire.Tally, news wire.Update) error {
		if p.Async && news.Targets != nil {
			all.Update(value.NewDict("jid", string(tally.JID), "minions", value.Strings(news.Targets)))
		}
		for i := 0; i < len(news.Results) && !p.Async; i++ {
			minion, shown := string(news.Results[i].Minion), c.shape(tally.JID, news.Results[i])
			all.Set(minion, shown)
			results = append(results, value.NewDict(minion, shown))
		}
		return nil
	})
	if wire.CodeOf(err) == wire.CodeNoMatch {
		err = nil
	}
	if p.Batch == nil || p.Async {
		results = []value.Value{all}
	} else if p.Batch.Gates != nil && tally.Halted != "" {
		results = append(results, haltOf(tally))
	}
	return results, err
}

// haltOf ends the results of a batch with gates that halted, under a key that no minion can have.
func haltOf(tally *wire.Tally) *value.Dict {
	halt := value.NewDict("jid", string(tally.JID), "halted_reason", tally.Halted, "reverted", tally.Reverted != nil)
	if tally.Reverted != nil {
		halt.Update(value.NewDict("revert_jid", string(tally.Reverted.JID), "revert_failed", value.Strings(tally.Reverted.Failed)))
	}
	return value.NewDict(".batch", halt)
}

// shape gives False for a minion that did not answer, as Salt does.
func (c localCommand) shape(jid wire.JID, result wire.Result) value.Value {
	if !result.Status.Answered() {
		return false
	}
	unhealthy := result.Health != nil && result.Health.Fault != ""
	if !c.FullReturn && !unhealthy {
		return result.Shown()
	}
	full := value.NewDict("ret", result.Shown(), "retcode", result.Return.Retcode, "jid", string(jid))
	if result.Return.Outputter != "" {
		full.Set("out", result.Return.Outputter)
	}
	if unhealthy {
		full.Update(value.NewDict("retcode", result.Exit(), "gate", "The minion "+result.Health.Fault+"."))
		if last := result.Health.Last; last != nil {
			full.Set("check", last.Value.Value())
		}
	}
	return full
}

type masterCommand struct {
	Function   string        `arg:"fun,required"`
	Args       []value.Value `arg:"arg"`
	Kwargs     *value.Dict   `arg:"kwarg"`
	FullReturn bool          `arg:"full_return"`
	Timeout    time.Duration `arg:"timeout"`
	Others     *value.Dict   `arg:"**"`
}

func runOnMaster(ctx context.Context, master client.Client, call wire.MasterCall, command *value.Dict) (_ value.Value, err error) {
	var c masterCommand
	if err = bind.Settings(&c, command); err == nil {
		c.Others.Update(c.Kwargs)
		call.Call, err = invoke.NewCall(c.Function, c.Args, c.Others)
	}
	if err != nil {
		return nil, badRequest(err.Error())
	}
	// The function runs on when the client leaves or its timeout passes, as in Salt: an orchestration should not stop half way.
	var last wire.MasterUpdate
	ended := make(chan error, 1)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer stop()
		var err error
		last, err = master.Run(running, call, func(update wire.MasterUpdate) error {
			if update.Output != "" {
				return badRequest(c.Function + " prints as it goes; use /events")
			}
			return nil
		})
		ended <- err
	}()
	select {
	case err = <-ended:
	case <-time.After(cmp.Or(c.Timeout, 1<<62)):
		return nil, refusal{http.StatusGatewayTimeout, "the function is still running; its return goes to the job cache"}
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	tag := map[bool]string{true: "salt/wheel/", false: "salt/run/"}[call.Wheel] + string(last.JID)
	if call.Async {
		return value.NewDict("tag", tag, "jid", string(last.JID)), nil
	}
	result := function.Result{Value: last.Return.Value.Value(), Retcode: last.Return.Retcode}
	record := invoke.MasterRecord(call, last.JID, last.User, result)
	if call.Wheel {
		record.Set("tag", tag)
		return value.NewDict("tag", tag, "data", record), nil
	}
	if c.FullReturn {
		return value.NewDict("tag", tag+"/ret", "data", record), nil
	}
	return result.Value, nil
}
