package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

const rules = `
interface: 127.0.0.1
ret_port: 0
id: master
file_recv: true
sharedsecret: sesame
peer: {trusted: [test.ping, publish.*]}
peer_run: {trusted: [test.arg, manage.down]}
publisher_acl_blacklist: {modules: [system.*], users: [mallory]}
external_auth:
  sharedsecret:
    mallory: [.*, '@runner']
    ann:
      - 'web*': [test.ping, {cmd.run: {args: ['echo hi$']}}, {test.echo: {kwargs: {text: ok$}}}]
      - '@jobs': [active]
`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startServer(t *testing.T) *Server {
	dir := t.TempDir()
	overrides := must(yaml.Load(rules)).(*value.Dict)
	overrides.Update(value.NewDict("root_dir", dir, "file_roots", value.NewDict("base", value.NewList(filepath.Join(dir, "srv"))), "pillar_roots", value.NewDict()))
	s := must(New(t.Context(), must(config.Source{Dir: dir, Overrides: overrides}.Master()), Options{Console: io.Discard}))
	ended := make(chan error)
	go func() { ended <- s.Run(t.Context()) }()
	t.Cleanup(func() { <-ended })
	return s
}

func dial(t *testing.T, s *Server, hello wire.Hello, identity *pki.Identity) (*link.Link, error) {
	hello.Heartbeat = time.Minute
	l, _, err := must(link.NewEndpoint(identity)).Dial(t.Context(), must(net.Dial("tcp", s.port.Addr().String())), hello, func(pki.PublicKey) error { return nil })
	if err == nil {
		t.Cleanup(l.Close)
	}
	return l, err
}

func call(name string, args ...value.Value) wire.Call { return must(invoke.NewCall(name, args, nil)) }

func accepted(t *testing.T, s *Server, id wire.MinionID, role wire.Role) *link.Link {
	identity := pki.Generate()
	_, _ = dial(t, s, wire.Hello{ID: id}, identity)
	must(wire.RunOnMaster.Call(t.Context(), s.Config.Socket(), wire.MasterCall{Wheel: true, Call: call("key.accept", string(id))}))
	return must(dial(t, s, wire.Hello{ID: id, Role: role}, identity))
}

func publication(target string, calls ...wire.Call) wire.Publication {
	return wire.Publication{Job: wire.Job{Calls: calls, Target: must(invoke.NewTarget("", target))}, Async: true}
}

func failure[T any](_ T, err error) error { return err }

func expect(t *testing.T, code wire.Code, cases map[string]error) {
	t.Helper()
	for name, err := range cases {
		if wire.CodeOf(err) != code || (err == nil) != (code == "") {
			t.Errorf("%s: got %v, want %q", name, err, code)
		}
	}
}

// A new handler must be added here, to docs/security.md and to the refusals below.
func TestTheHandlersAreThoseThatWeList(t *testing.T) {
	s := startServer(t)
	for got, want := range map[*[]string][]string{
		new(slices.Sorted(maps.Keys(s.minionHandlers()))): {
			"event.fire", "file.envs", "file.list", "file.push", "file.read", "file.stat", "grains", "job.publish", "job.record", "master.run", "mine.change", "mine.read", "minion.leave", "pillar",
			"tops", "tree.read", "tree.survey",
		},
		new(slices.Sorted(maps.Keys(s.clientHandlers()))): {
			"console.view", "event.listen", "event.post", "job.halt", "job.preview", "job.publish", "job.publish_ssh", "job.rollout",
			"job.watch", "master.run", "session.login", "session.logout",
		},
	} {
		if !slices.Equal(*got, want) {
			t.Errorf("got %q", *got)
		}
	}
}

func TestAnUnacceptedPeerGetsNoLink(t *testing.T) {
	s := startServer(t)
	accepted(t, s, "web1", wire.RoleCaller)
	for id, want := range map[wire.MinionID]wire.Standing{"new": wire.Pending, "web1": wire.Denied, "../minions/web2": "", "": ""} {
		refused, ok := errors.AsType[*link.RefusedError](failure(dial(t, s, wire.Hello{ID: id}, pki.Generate())))
		if !ok || refused.Standing != want || refused.Master != "" || refused.Settings != nil {
			t.Errorf("%q: %+v", id, refused)
		}
	}
}

func TestAFullMasterRefusesMinionsAndStillAnswers(t *testing.T) {
	s := startServer(t)
	last := accepted(t, s, "web1", wire.RoleCaller)
	must(wire.FileEnvs.Call(t.Context(), last, wire.None{})) // so the link has been counted
	s.fleet.mu.Lock()
	s.fleet.room = 0
	s.fleet.mu.Unlock()
	if _, err := dial(t, s, wire.Hello{ID: "web2"}, pki.Generate()); err == nil || !strings.Contains(err.Error(), "LimitNOFILE") {
		t.Errorf("got %v", err)
	}
	must(wire.RunOnMaster.Call(t.Context(), s.Config.Socket(), wire.MasterCall{Wheel: true, Call: call("key.delete", "web1")}))
	if s.fleet.full() {
		t.Error("a closed link still takes room")
	}
}

func TestAMinionSpeaksOnlyForItself(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	web, trusted := accepted(t, s, "web1", wire.RoleCaller), accepted(t, s, "trusted", wire.RoleCaller)
	fire := func(tag string) error { return failure(wire.FireEvent.Call(ctx, web, wire.Event{Tag: tag})) }
	run := func(l *link.Link, c wire.MasterCall) error { return failure(wire.RunOnMaster.Call(ctx, l, c)) }
	expect(t, "", map[string]error{
		"its own tags":         errors.Join(fire("app/x"), fire("salt/beacon/web1/load/")),
		"a listed peer call":   failure(wire.Publish.Call(ctx, trusted, publication("*", call("test.ping")))),
		"a listed peer runner": run(trusted, wire.MasterCall{Call: call("test.arg")}),
	})
	expect(t, wire.CodeDenied, map[string]error{
		"an unlisted peer":        failure(wire.Publish.Call(ctx, web, publication("*", call("test.ping")))),
		"a second function":       failure(wire.Publish.Call(ctx, trusted, publication("*", call("test.ping"), call("cmd.run", "id")))),
		"a relayed publish":       failure(wire.Publish.Call(ctx, trusted, publication("*", call("publish.publish")))),
		"an unlisted runner":      run(trusted, wire.MasterCall{Call: call("salt.cmd")}),
		"a wheel function":        run(trusted, wire.MasterCall{Wheel: true, Call: call("key.list_all")}),
		"the event bus":           failure(wire.ListenEvents.Call(ctx, web, wire.Requester{})),
		"a job's results":         failure(wire.Watch.Call(ctx, web, wire.WatchQuery{})),
		"a login":                 failure(wire.Login.Call(ctx, web, wire.Credentials{})),
		"the master's tag":        fire("salt/auth"),
		"another minion's beacon": fire("salt/beacon/db1/load/"),
		"its own start":           fire("salt/minion/web1/start"),
		"pillar by pattern":       failure(wire.ReadMine.Call(ctx, web, wire.MineQuery{Target: must(invoke.NewTarget("pillar_pcre", "a:b"))})),
		"an oversized push":       failure(wire.FilePush.Call(ctx, web, wire.Upload{Path: "x", Offset: 1 << 40})),
	})
	expect(t, wire.CodeInvalid, map[string]error{
		"a tag of two lines":    fire("a\nsalt/auth"),
		"an oversized event":    failure(wire.FireEvent.Call(ctx, web, wire.Event{Tag: "a", Data: wire.PackText(string(make([]byte, wire.MaxEvent)))})),
		"a push out of its own": failure(wire.FilePush.Call(ctx, web, wire.Upload{Path: "../../db1/files/x"})),
	})
	key := filepath.Join(s.Config.PKIDir, "master.pem")
	must(os.Stat(key))
	for _, query := range []wire.FileQuery{{Saltenv: "base", Path: "../etc/salt/pki/master/master.pem"}, {Saltenv: "base", Path: key}, {Saltenv: "..", Path: "master"}} {
		if failure(wire.FileStat.Call(ctx, web, query)) == nil || failure(wire.FileRead.Call(ctx, web, query)) == nil {
			t.Errorf("%+v was served", query)
		}
		if listed, _ := wire.FileList.Call(ctx, web, query); len(listed) > 0 {
			t.Errorf("%+v was listed", query)
		}
	}
	must(wire.PutGrains.Call(ctx, web, must(wire.Pack(value.NewDict("id", "trusted")))))
	if matched := must(s.Preview(ctx, s.Access.Master("root"), must(invoke.NewTarget("grain", "id:trusted")))); len(matched) > 0 {
		t.Errorf("%v took another's id in its grains", matched)
	}
}

func TestAReturnCountsOnlyFromItsTarget(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	report := func(id wire.MinionID) (*link.Link, net.Conn) {
		l := accepted(t, s, id, wire.RoleDaemon)
		control := must(l.Open(ctx))
		must(0, wire.Send(control, wire.KindReport, wire.Report{}))
		return l, control
	}
	_, target := report("web1")
	thiefLink, thief := report("thief")
	p := publication("web1", call("test.ping"))
	p.WaitOffline = time.Hour
	var job wire.Job
	must(wire.Publish.Call(ctx, s.Config.Socket(), p))
	must(0, wire.Receive(target, wire.MaxAnswer, wire.KindJob, &job))
	forged := wire.Return{JID: job.JID, Value: wire.PackText("forged")}
	must(0, errors.Join(wire.Send(thief, wire.KindReturn, forged), wire.Receive(thief, wire.MaxAnswer, wire.KindAck, new(wire.JID))))
	forged.Own = &job
	must(wire.RecordJob.Call(ctx, thiefLink, forged))
	if stored := must(s.Store.Load(ctx, job.JID)); len(stored.Targets) != 1 || stored.Targets[0].Status != wire.StatusSent {
		t.Fatalf("the job became %+v", stored.Targets)
	}
}

func TestProgressCountsOnlyFromItsTarget(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	accepted(t, s, "web1", wire.RoleCaller)
	p := publication("web1", call("state.apply"))
	p.WaitOffline = time.Hour
	jid := must(wire.Publish.Call(ctx, s.Config.Socket(), p)).JID
	var first wire.MinionID
	_ = s.Jobs.Watch(ctx, wire.WatchQuery{JID: jid, Progress: true}, func(update wire.Update) error {
		if len(update.Progress) > 0 {
			first = update.Progress[0].Minion
			return io.EOF
		}
		s.Jobs.Progress(wire.Progress{JID: jid, Minion: "thief"})
		s.Jobs.Progress(wire.Progress{JID: jid, Minion: "web1"})
		return nil
	})
	if first != "web1" {
		t.Errorf("heard from %q", first)
	}
}

func TestUsersGetOnlyWhatTheirRulesGive(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	accepted(t, s, "web1", wire.RoleCaller)
	accepted(t, s, "db1", wire.RoleCaller)
	socket := s.Config.Socket()
	roots := must(wire.Publish.Call(ctx, socket, publication("*", call("test.ping")))).JID
	as := func(user, password string) wire.Requester {
		return wire.Requester{Credentials: &wire.Credentials{Eauth: "sharedsecret", Username: user, Password: password}}
	}
	publish := func(who wire.Requester, p wire.Publication) error {
		p.Requester = who
		return failure(wire.Publish.Call(ctx, socket, p))
	}
	run := func(who wire.Requester, wheel bool, name string) error {
		return failure(wire.RunOnMaster.Call(ctx, socket, wire.MasterCall{Requester: who, Wheel: wheel, Call: call(name)}))
	}
	post := func(who wire.Requester, tag string) error {
		return failure(wire.PostEvent.Call(ctx, socket, wire.EventPost{Requester: who, Event: wire.Event{Tag: tag}}))
	}
	ann, redirected := as("ann", "sesame"), publication("web1", call("test.ping"))
	redirected.Job.ReturnerKwargs = must(wire.Pack(value.NewDict("filename", "/etc/passwd")))
	gated := func(gates wire.Gates) wire.Publication {
		p := publication("web1", call("test.ping"))
		p.Batch = &wire.Batch{Size: "1", Gates: &gates}
		return p
	}
	expect(t, "", map[string]error{
		"an allowed check": publish(ann, gated(wire.Gates{Check: new(call("cmd.run", "echo hi"))})),
		"allowed calls":    publish(ann, publication("web*", call("test.ping"), call("cmd.run", "echo hi"), call("test.echo", "text=ok"))),
		"a runner":         run(ann, false, "jobs.active"),
		"a hook":           post(ann, "salt/netapi/hook/ci"),
	})
	expect(t, wire.CodeDenied, map[string]error{
		"another check":        publish(ann, gated(wire.Gates{Check: new(call("cmd.run", "id"))})),
		"another revert":       publish(ann, gated(wire.Gates{Revert: new(call("cmd.run", "id"))})),
		"a wider target":       publish(ann, publication("*", call("test.ping"))),
		"another argument":     publish(ann, publication("web1", call("cmd.run", "echo hi; id"))),
		"it as a keyword":      publish(ann, publication("web1", call("cmd.run", "cmd=id"))),
		"another keyword":      publish(ann, publication("web1", call("test.echo", "text=no"))),
		"a returner's file":    publish(ann, redirected),
		"a blacklisted user":   errors.Join(publish(as("mallory", "sesame"), publication("*", call("test.ping")))),
		"their runner":         run(as("mallory", "sesame"), false, "jobs.active"),
		"a blacklisted module": publish(wire.Requester{}, publication("*", call("system.reboot"))),
		"another runner":       run(ann, false, "jobs.list_jobs"),
		"a wheel function":     run(ann, true, "key.list_all"),
		"another's job":        failure(wire.Watch.Call(ctx, socket, wire.WatchQuery{Requester: ann, JID: roots})),
		"halting it":           failure(wire.Halt.Call(ctx, socket, wire.WatchQuery{Requester: ann, JID: roots})),
		"any other event":      post(ann, "salt/auth"),
	})
	token := must(wire.Login.Call(ctx, socket, *ann.Credentials)).Token
	must(wire.Logout.Call(ctx, socket, wire.Credentials{Token: token}))
	expect(t, wire.CodeUnauthenticated, map[string]error{
		"a wrong password":  run(as("ann", "guess"), false, "jobs.active"),
		"no rules":          failure(wire.Login.Call(ctx, socket, *as("bob", "sesame").Credentials)),
		"empty credentials": failure(wire.ListenEvents.Call(ctx, socket, wire.Requester{Credentials: &wire.Credentials{}})),
		"an ended session":  run(wire.Requester{Credentials: &wire.Credentials{Token: token}}, false, "jobs.active"),
	})
}

func TestAPublicationThatProposesAnIDStartsOneJob(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	accepted(t, s, "web1", wire.RoleCaller)
	publish := func(function string, at time.Time) (wire.Update, error) {
		p := publication("web1", call(function))
		p.Job.JID = wire.JIDAt(at)
		return wire.Publish.Call(ctx, s.Config.Socket(), p)
	}
	now := time.Now()
	first, other := must(publish("test.ping", now)).JID, must(publish("test.version", now)).JID
	if first == other || must(publish("test.ping", now)).JID != first || must(publish("test.version", now)).JID != other {
		t.Errorf("the jobs %s and %s were not found again", first, other)
	}
	expect(t, wire.CodeInvalid, map[string]error{
		"an old id":         failure(publish("test.ping", now.Add(-48*time.Hour))),
		"an id yet to come": failure(publish("test.ping", now.Add(time.Hour))),
	})
}

func TestAGuessAtAnothersDataGetsOneAnswer(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	accepted(t, s, "web1", wire.RoleCaller)
	trusted := accepted(t, s, "trusted", wire.RoleCaller)
	accepted(t, s, "db1", wire.RoleCaller)
	data := value.NewDict("word", "plum", "ipv4", value.NewList("10.1.0.1"))
	must(0, s.Roster.PutGrains(ctx, "db1", must(wire.Pack(data))))
	must(0, s.Roster.PutPillar(ctx, "db1", data, s.Secrets))
	ann := wire.Requester{Credentials: &wire.Credentials{Eauth: "sharedsecret", Username: "ann", Password: "sesame"}}
	answers := func(kind, guess string) string {
		p := publication("", call("test.ping"))
		p.Requester, p.Job.Target = ann, must(invoke.NewTarget(kind, guess))
		previewed, err := wire.Preview.Call(ctx, s.Config.Socket(), wire.TargetQuery{Requester: ann, Target: p.Job.Target})
		return fmt.Sprint(previewed, err, failure(wire.Publish.Call(ctx, s.Config.Socket(), p)))
	}
	for kind, guesses := range map[string][2]string{
		"pillar": {"word:p*", "word:z*"}, "grain": {"word:p*", "word:z*"}, "pillar_pcre": {"word:p", "word:z"},
		"ipcidr": {"10.1.0.0/16", "10.2.0.0/16"}, "compound": {"web1 or I@word:plum", "web1 or I@word:pear"},
	} {
		if right, wrong := answers(kind, guesses[0]), answers(kind, guesses[1]); right != wrong {
			t.Errorf("%s: %s, but for a wrong guess %s", kind, right, wrong)
		}
	}
	for guess, want := range map[string]string{"word:p*": "[]", "word:plum": "['db1']"} {
		last := must(wire.RunOnMaster.Call(ctx, trusted, wire.MasterCall{Call: call("manage.down", false, guess, "pillar")}))
		if got := value.Repr(last.Return.Value.Value()); got != want {
			t.Errorf("a peer's runner gave %s for %s", got, guess)
		}
	}
}

func TestAnOrdinaryLocalUserGetsNothing(t *testing.T) {
	s, ctx := startServer(t), t.Context()
	stranger := pipeAs{s.clientHandlers(), 54321}
	claim := wire.Requester{SudoUser: "root"}
	p := publication("*", call("test.ping"))
	p.Requester = claim
	expect(t, wire.CodeDenied, map[string]error{
		"publish": failure(wire.Publish.Call(ctx, stranger, p)),
		"preview": failure(wire.Preview.Call(ctx, stranger, wire.TargetQuery{Target: p.Job.Target})),
		"watch":   failure(wire.Watch.Call(ctx, stranger, wire.WatchQuery{JID: wire.JIDAt(time.Now())})),
		"halt":    failure(wire.Halt.Call(ctx, stranger, wire.WatchQuery{JID: wire.JIDAt(time.Now())})),
		"runner":  failure(wire.RunOnMaster.Call(ctx, stranger, wire.MasterCall{Requester: claim, Call: call("test.arg")})),
		"wheel":   failure(wire.RunOnMaster.Call(ctx, stranger, wire.MasterCall{Wheel: true, Call: call("key.list_all")})),
		"listen":  failure(wire.ListenEvents.Call(ctx, stranger, claim)),
		"post":    failure(wire.PostEvent.Call(ctx, stranger, wire.EventPost{Event: wire.Event{Tag: "salt/netapi/hook"}})),
		"pillar":  failure(wire.GetPillar.Call(ctx, stranger, wire.PillarQuery{})),
	})
}

// pipeAs is the socket as the kernel would present another user to it.
type pipeAs struct {
	table wire.Handlers[localUser]
	user  localUser
}

func (p pipeAs) Open(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go func() { _ = p.table.Serve(ctx, p.user, far) }()
	return near, nil
}
