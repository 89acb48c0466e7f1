package wire

import (
	"slices"
	"time"

	"salt/state/files"
	"salt/state/function"
)

// Role is what a connection is for.
type Role string

// A daemon gets jobs and counts as present. A caller, such as salt-call, only asks.
const (
	RoleDaemon Role = "daemon"
	RoleCaller Role = "caller"
)

// Hello is a minion's first message. The id is a claim until the master has matched it to the connection's key.
type Hello struct {
	Version   int           `msgpack:"version"`
	Oldest    int           `msgpack:"oldest"`
	ID        MinionID      `msgpack:"id"`
	Role      Role          `msgpack:"role"`
	Heartbeat time.Duration `msgpack:"heartbeat"`
	Can       Capabilities  `msgpack:"can,omitempty"`
	// Voucher is the pki.RSAKey that vouches for the connection's key. The master takes it from the certificate.
	Voucher string `msgpack:"-"`
}

// Standing is what a master makes of a key.
type Standing string

// The standings. A denied key claims an id that belongs to another.
const (
	Accepted Standing = "accepted"
	Pending  Standing = "pending"
	Rejected Standing = "rejected"
	Denied   Standing = "denied"
)

// Welcome answers Hello. Unless the key is Accepted, it has only a Standing or a Reason.
type Welcome struct {
	Version  int      `msgpack:"version"`
	Standing Standing `msgpack:"standing,omitempty"`
	Reason   string   `msgpack:"reason,omitempty"`
	// Master names the job store. Masters that share a key but not a store differ in it.
	Master     string       `msgpack:"master,omitempty"`
	Settings   Packed       `msgpack:"settings,omitempty"`
	SecretKeys []string     `msgpack:"secret_keys,omitempty"`
	Can        Capabilities `msgpack:"can,omitempty"`
}

// Report opens a daemon's control stream, on which jobs and returns then travel.
type Report struct {
	Grains Packed `msgpack:"grains"`
	// Jobs are those of this master that the minion runs or holds a return for.
	Jobs []JID `msgpack:"jobs,omitempty"`
	// Started is set the first time that this process meets this master.
	Started     bool     `msgpack:"started,omitempty"`
	StartGrains []string `msgpack:"start_grains,omitempty"`
	// Boot changes each time the machine starts.
	Boot string `msgpack:"boot,omitempty"`
}

// Call is a function and its arguments, in Salt's form: a list that may end in a dict marked "__kwarg__".
type Call struct {
	Function string `msgpack:"fun"`
	Args     Packed `msgpack:"arg,omitempty"`
}

// Target chooses minions.
type Target struct {
	Kind       string `msgpack:"kind"`
	Expression Packed `msgpack:"expression"`
	Delimiter  string `msgpack:"delimiter,omitempty"`
}

// Job is work for a minion. It is stored too, so its names are part of the store's format.
type Job struct {
	JID      JID    `msgpack:"jid"`
	Calls    []Call `msgpack:"calls"`
	Target   Target `msgpack:"target"`
	User     string `msgpack:"user,omitempty"`
	Metadata Packed `msgpack:"metadata,omitempty"`
	// Orchestration is the job id of the orchestration that this job is a step of.
	Orchestration JID `msgpack:"orchestration,omitempty"`
	// Peer is the minion that published the job, if one did. Only the master sets it.
	Peer MinionID `msgpack:"peer,omitempty"`
	// Schedule is the name of the scheduled job that this is a run of.
	Schedule string `msgpack:"schedule,omitempty"`

	// Progress asks for news of each state as it runs.
	Progress bool `msgpack:"progress,omitempty"`

	Returners      []string `msgpack:"returners,omitempty"`
	ReturnerConfig string   `msgpack:"returner_config,omitempty"`
	ReturnerKwargs Packed   `msgpack:"returner_kwargs,omitempty"`
	Executors      []string `msgpack:"executors,omitempty"`
	ExecutorOpts   Packed   `msgpack:"executor_opts,omitempty"`
}

// Return is how a job ended on one minion. It is stored too.
type Return struct {
	JID         JID    `msgpack:"jid"`
	Value       Packed `msgpack:"value"`
	Retcode     int    `msgpack:"retcode,omitempty"`
	Outputter   string `msgpack:"out,omitempty"`
	Interrupted bool   `msgpack:"interrupted,omitempty"`
	// Own describes a job that the minion started itself. Its JID is then the minion's, not the master's.
	Own *Job `msgpack:"own,omitempty"`
}

// Interruption is the return of a job that was cut short.
func Interruption(jid JID, why string) Return {
	return Return{JID: jid, Retcode: 1, Interrupted: true, Value: PackText("The job was interrupted: " + why + ".")}
}

// Progress is news of a state run. It may be dropped.
type Progress struct {
	JID    JID      `msgpack:"jid"`
	Minion MinionID `msgpack:"minion,omitempty"` // set by the master
	function.Progress
}

// FileQuery names what is asked of the file server.
type FileQuery struct {
	Saltenv string `msgpack:"saltenv"`
	Path    string `msgpack:"path"`
	Hashes  bool   `msgpack:"hashes,omitempty"`
	Offset  int64  `msgpack:"offset,omitempty"`
	View    uint64 `msgpack:"view,omitempty"` // the same in all of a job's queries, so that it sees one commit
}

// Upload is one part of a file that a minion pushes. The part at offset 0 starts it afresh.
type Upload struct {
	Path   string `msgpack:"path"`
	Offset int64  `msgpack:"offset"`
	Data   []byte `msgpack:"data"`
	Last   bool   `msgpack:"last,omitempty"`
}

// PillarQuery asks for the pillar of the connection's minion.
type PillarQuery struct {
	Grains    Packed `msgpack:"grains"`
	Saltenv   string `msgpack:"saltenv,omitempty"`
	Pillarenv string `msgpack:"pillarenv,omitempty"`
	Override  Packed `msgpack:"override,omitempty"`
	// Keep says that the minion will hold this pillar, so targeting should match it.
	Keep bool `msgpack:"keep,omitempty"`
}

// Pillar is a compiled pillar, and the further texts in it that must be masked.
type Pillar struct {
	Data    Packed   `msgpack:"data"`
	Secrets []string `msgpack:"secrets,omitempty"`
}

// Event is one event on the master's bus.
type Event struct {
	Tag  string `msgpack:"tag"`
	Data Packed `msgpack:"data"`
}

// MineEntry is one function's result in the mine. Only minions that match Allow, if set, may read it.
type MineEntry struct {
	Name  string  `msgpack:"name"`
	Value Packed  `msgpack:"value"`
	Allow *Target `msgpack:"allow,omitempty"`
	// Secrets are the texts in Value that a reader must mask.
	Secrets []string `msgpack:"secrets,omitempty"`
}

// MineChange changes the connection's minion's part of the mine.
type MineChange struct {
	Clear  bool        `msgpack:"clear,omitempty"`
	Delete []string    `msgpack:"delete,omitempty"`
	Set    []MineEntry `msgpack:"set,omitempty"`
}

// Apply returns entries as the change leaves them.
func (c MineChange) Apply(entries []MineEntry) []MineEntry {
	dropped := make(map[string]bool, len(c.Delete)+len(c.Set))
	for _, name := range c.Delete {
		dropped[name] = true
	}
	for _, set := range c.Set {
		dropped[set.Name] = true
	}
	kept := slices.DeleteFunc(entries, func(old MineEntry) bool { return c.Clear || dropped[old.Name] })
	return append(kept, c.Set...)
}

// MineQuery asks for entries of the minions that Target matches.
type MineQuery struct {
	Target Target   `msgpack:"target"`
	Names  []string `msgpack:"names"`
}

// MineResult is one minion's entry.
type MineResult struct {
	Minion MinionID `msgpack:"minion"`
	Name   string   `msgpack:"name"`
	Value  Packed   `msgpack:"value"`
	// Secrets are the texts in Value that the reader must mask.
	Secrets []string `msgpack:"secrets,omitempty"`
}

// What an accepted minion may ask of its master, besides Publish and RunOnMaster as its peer rules allow.
const (
	FileEnvs   Method[None, []string]           = "file.envs"
	FileList   Method[FileQuery, []files.Entry] = "file.list"
	FileStat   Method[FileQuery, files.Entry]   = "file.stat"
	FileRead   Method[FileQuery, []byte]        = "file.read"
	FilePush   Method[Upload, None]             = "file.push"
	GetPillar  Method[PillarQuery, Pillar]      = "pillar"
	GetTops    Method[Packed, Packed]           = "tops" // of a master whose settings say master_tops
	PutGrains  Method[Packed, None]             = "grains"
	FireEvent  Method[Event, None]              = "event.fire"
	RecordJob  Method[Return, None]             = "job.record"
	ChangeMine Method[MineChange, None]         = "mine.change"
	ReadMine   Method[MineQuery, []MineResult]  = "mine.read"
)

// CallDaemon is what salt-call may ask of the minion on its machine: to run a function there.
const CallDaemon Method[Call, Return] = "daemon.call"
