package wire

import (
	"strconv"
	"time"

	"salt/state/value"
)

// Status is where one target of a job stands.
type Status uint8

// The statuses. Their numbers are stored. Pending and Sent are not final, and Silent yields to a late return.
const (
	StatusPending Status = iota
	StatusSent
	StatusReturned
	StatusInterrupted
	StatusSilent
	StatusNotConnected
	StatusExpired
)

func (s Status) String() string {
	names := [...]string{"pending", "sent", "returned", "interrupted", "silent", "not connected", "expired"}
	if int(s) < len(names) {
		return names[s]
	}
	return "status " + strconv.Itoa(int(s))
}

// Ended reports whether nobody need wait for the target any longer.
func (s Status) Ended() bool { return s >= StatusReturned }

// Answered reports whether the target has a stored return.
func (s Status) Answered() bool { return s == StatusReturned || s == StatusInterrupted }

// Result is one target's status, and its return if it Answered.
type Result struct {
	Minion MinionID `msgpack:"minion"`
	Status Status   `msgpack:"status"`
	Return Return   `msgpack:"return"`
	// Health is set if the target went through its batch's gates.
	Health *Health `msgpack:"health,omitempty"`
}

// ResultOf is the result of a target that answered.
func ResultOf(minion MinionID, ret Return) Result {
	if ret.Interrupted {
		return Result{Minion: minion, Status: StatusInterrupted, Return: ret}
	}
	return Result{Minion: minion, Status: StatusReturned, Return: ret}
}

// Shown is the target's return, or Salt's words for why there is none.
func (r Result) Shown() value.Value {
	switch r.Status {
	case StatusNotConnected:
		return "Minion did not return. [Not connected]"
	case StatusExpired:
		return "Minion did not return. [Not connected before the job expired]"
	case StatusPending, StatusSent, StatusSilent:
		return "Minion did not return. [No response]"
	}
	return r.Return.Value.Value()
}

// Exit is the one mapping from a target's end to an exit status, which is 0 only for a success.
func (r Result) Exit() int {
	switch code := r.Return.Retcode; {
	case r.Health != nil && r.Health.Fault != "":
		return 1
	case r.Health != nil, r.Status == StatusReturned && code == 0: // a reboot may have cut the job short
		return 0
	case r.Status.Answered() && code > 0 && code < 256:
		return code
	}
	return 1
}

// Credentials stand in for the socket's user, for salt-api and for salt -a.
type Credentials struct {
	Token    string `msgpack:"token,omitempty"`
	Eauth    string `msgpack:"eauth,omitempty"`
	Username string `msgpack:"username,omitempty"`
	Password string `msgpack:"password,omitempty"`
	// Address is the HTTP client's, for the audit log.
	Address string `msgpack:"address,omitempty"`
}

// Requester says for whom a request is made, where that is not simply the socket's user.
type Requester struct {
	Credentials *Credentials `msgpack:"credentials,omitempty"`
	// SudoUser is believed only of root.
	SudoUser string `msgpack:"sudo_user,omitempty"`
}

// For lets one handler find the requester of any request that embeds it.
func (r Requester) For() Requester { return r }

// Batch is how a job rolls over its targets, as the user wrote it.
type Batch struct {
	Size     string        `msgpack:"size"`
	Wait     time.Duration `msgpack:"wait,omitempty"`
	MaxFail  string        `msgpack:"max_fail,omitempty"`
	FailHard bool          `msgpack:"failhard,omitempty"`
	// From, if not 0, makes it a batch only when at least that many minions match.
	From  int    `msgpack:"from,omitempty"`
	Gates *Gates `msgpack:"gates,omitempty"`
}

// Publication asks for a job. The master sets its User, and its JID unless a recent one is proposed.
// A publication that proposes an id can be repeated: it starts one job, however often it is sent.
type Publication struct {
	Requester
	Job         Job           `msgpack:"job"`
	Batch       *Batch        `msgpack:"batch,omitempty"`
	Subset      int           `msgpack:"subset,omitempty"`
	Timeout     time.Duration `msgpack:"timeout,omitempty"`
	WaitOffline time.Duration `msgpack:"wait_offline,omitempty"`
	Async       bool          `msgpack:"async,omitempty"`
}

// WatchQuery asks to follow a job from its present state to its end.
type WatchQuery struct {
	Requester
	JID JID `msgpack:"jid"`
	// Key, if set, is an Update's, and JID is then the id that was proposed with it.
	Key      string `msgpack:"key,omitempty"`
	Progress bool   `msgpack:"progress,omitempty"`
	// Driver makes a synchronous batch halt if this watcher goes away.
	Driver bool `msgpack:"driver,omitempty"`
}

// Update is news of a job. The first may hold only a proposed JID and a Key, sent before
// anything is stored, so that a caller who is cut off can find out what happened.
type Update struct {
	JID JID    `msgpack:"jid,omitempty"`
	Key string `msgpack:"key,omitempty"`
	// Targets is set once the job is stored.
	Targets []MinionID `msgpack:"targets,omitempty"`
	Missing []MinionID `msgpack:"missing,omitempty"` // named in a list, but not accepted
	Batch   bool       `msgpack:"batch,omitempty"`

	// Results came before Sent.
	Results  []Result   `msgpack:"results,omitempty"`
	Sent     []MinionID `msgpack:"sent,omitempty"`
	Progress []Progress `msgpack:"progress,omitempty"`
	Steps    []Step     `msgpack:"steps,omitempty"`
	// Trouble says why the master cannot store the job's returns at present.
	Trouble string `msgpack:"trouble,omitempty"`
	// Halted is why a batch stopped early, in the last update.
	Halted   string    `msgpack:"halted,omitempty"`
	Reverted *Reverted `msgpack:"reverted,omitempty"`
}

// MasterCall asks for a runner or a wheel function.
type MasterCall struct {
	Requester
	Call          Call `msgpack:"call"`
	Wheel         bool `msgpack:"wheel,omitempty"`
	Async         bool `msgpack:"async,omitempty"`
	Orchestration JID  `msgpack:"orchestration,omitempty"`
	Progress      bool `msgpack:"progress,omitempty"`
}

// MasterUpdate is news of a MasterCall: its JID first, any Output and Progress as they come, and its Return last.
type MasterUpdate struct {
	JID      JID       `msgpack:"jid,omitempty"`
	User     string    `msgpack:"user,omitempty"`
	Output   string    `msgpack:"output,omitempty"`
	Progress *Progress `msgpack:"progress,omitempty"`
	Return   *Return   `msgpack:"return,omitempty"`
	// Durable says that the runner now outlives its master. If no Return comes, watch its job for one.
	Durable bool `msgpack:"durable,omitempty"`
	// Raised says that the function failed, and that the return is its error's text.
	Raised bool `msgpack:"raised,omitempty"`
}

// TargetQuery asks which accepted minions a target matches.
type TargetQuery struct {
	Requester
	Target Target `msgpack:"target"`
}

// EventPost puts an event on the bus for a local client.
type EventPost struct {
	Requester
	Event Event `msgpack:"event"`
}

// Session is a login. Its token is known only to whoever logged in.
type Session struct {
	Token  string  `msgpack:"token,omitempty"`
	User   string  `msgpack:"user"`
	Eauth  string  `msgpack:"eauth"`
	Start  float64 `msgpack:"start"`
	Expire float64 `msgpack:"expire"`
	Perms  Packed  `msgpack:"perms,omitempty"`
	// Groups are what a directory or an identity provider said at the login.
	Groups []string `msgpack:"groups,omitempty"`
}

// What a local client may ask on the master's socket.
const (
	Publish      Method[Publication, Update]      = "job.publish"
	Watch        Method[WatchQuery, Update]       = "job.watch"
	Halt         Method[WatchQuery, None]         = "job.halt"
	Preview      Method[TargetQuery, []MinionID]  = "job.preview"
	RunOnMaster  Method[MasterCall, MasterUpdate] = "master.run"
	ListenEvents Method[Requester, Event]         = "event.listen"
	PostEvent    Method[EventPost, None]          = "event.post"
	Login        Method[Credentials, Session]     = "session.login"
	Logout       Method[Credentials, None]        = "session.logout"
)
