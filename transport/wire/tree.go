package wire

import "salt/state/files"

// TreeAsk is what a TreeQuestion wants to know.
type TreeAsk uint8

// The kinds of question. Their numbers are part of the protocol.
const (
	AskEnvs       TreeAsk = iota // the saltenvs
	AskFolder                    // the names directly in the folder Path, which is "" for the top
	AskFile                      // the file Path, with its hash
	AskList                      // all that starts with Path
	AskHashedList                // the same, with hashes
)

// TreeQuestion names one part of a manifest.
type TreeQuestion struct {
	Ask     TreeAsk `msgpack:"a,omitempty"`
	Saltenv string  `msgpack:"e,omitempty"`
	Path    string  `msgpack:"p,omitempty"`
}

// TreeFacts is the content of a TreeAnswer.
type TreeFacts struct {
	Envs     []string      `msgpack:"envs,omitempty"`
	Children []files.Child `msgpack:"children,omitempty"`
	// Unlisted is a folder that is too large or cannot be listed, so that each of its files must be asked about.
	Unlisted bool          `msgpack:"unlisted,omitempty"`
	Entries  []files.Entry `msgpack:"entries,omitempty"`
	Fault    string        `msgpack:"fault,omitempty"`
}

// TreeAnswer is one part of a manifest.
type TreeAnswer struct {
	Question TreeQuestion `msgpack:"q"`
	// Digest is a hash of Facts, which is a TreeFacts and is left out if the survey held that digest.
	Digest string `msgpack:"d"`
	Facts  Packed `msgpack:"f,omitempty"`
	// Steady says that the answer would have been the same at the survey's Since.
	Steady bool `msgpack:"s,omitempty"`
}

// TreeMoment is a time by the clock of one master process.
type TreeMoment struct {
	Clock uint64 `msgpack:"clock"`
	Nanos int64  `msgpack:"nanos"`
}

// TreeVersions holds, by saltenv, the commits that it is served from. A master seals them, since
// a minion that could name any commit could read branches that are not served.
type TreeVersions map[string]string

// Survey asks for parts of a manifest.
type Survey struct {
	Questions []TreeQuestion `msgpack:"questions"`
	Held      []string       `msgpack:"held,omitempty"`
	// Explore, if set, also asks for the folders around this one, unless every answer is held already.
	Explore  *TreeQuestion `msgpack:"explore,omitempty"`
	Since    *TreeMoment   `msgpack:"since,omitempty"`
	Versions TreeVersions  `msgpack:"versions,omitempty"`
	View     uint64        `msgpack:"view,omitempty"` // as in FileQuery
}

// Manifest answers a Survey.
type Manifest struct {
	Answers  []TreeAnswer `msgpack:"answers"`
	At       TreeMoment   `msgpack:"at"`
	Versions TreeVersions `msgpack:"versions,omitempty"`
}

// TreeFile names one version of a file.
type TreeFile struct {
	Saltenv string `msgpack:"e"`
	Path    string `msgpack:"p"`
	Hash    string `msgpack:"h"`
	Offset  int64  `msgpack:"o,omitempty"`
}

// TreeRead asks for the content of files.
type TreeRead struct {
	Files    []TreeFile   `msgpack:"files"`
	Versions TreeVersions `msgpack:"versions,omitempty"`
}

// TreePart is a part of the file at Index in a TreeRead. Files come in order, and each has a part with End set.
type TreePart struct {
	Index int    `msgpack:"i,omitempty"`
	Data  []byte `msgpack:"d,omitempty"`
	End   bool   `msgpack:"end,omitempty"`
	// Gone says that the master no longer has this version.
	Gone  bool   `msgpack:"gone,omitempty"`
	Fault string `msgpack:"fault,omitempty"`
}

// What an accepted minion may ask of a master that announced CanSurvey.
const (
	SurveyTree Method[Survey, Manifest]   = "tree.survey"
	ReadTree   Method[TreeRead, TreePart] = "tree.read"
)
