// Package archive lists, makes and extracts tar and zip files. No member, and no link that an
// archive holds or finds, can make it write outside its target.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// Module returns the archive functions and state.
func Module() function.Module {
	return function.Module{Name: "archive", Functions: functions(), States: []function.State{
		function.DefineState("extracted", "Extract an archive into a folder, unless all of its members are there.", planExtracted),
	}}
}

type extractedArgs struct {
	Name   string        `arg:"name,required" doc:"The folder to extract into."`
	Source files.Choices `arg:"source,required" doc:"The archive's URL or path; of a list, the first that exists."`
	fetch.Verification
	HashUpdate bool             `arg:"source_hash_update" doc:"Extract again when the archive's hash changes."`
	TrustHash  bool             `arg:"skip_files_list_verify" doc:"If the hash is that of the last extraction, do not look for the members."`
	KeepSource bool             `arg:"keep_source,alias=keep" default:"true" doc:"Leave the archive in the cache."`
	Format     string           `arg:"archive_format" doc:"tar or zip, if the source's name does not tell."`
	Password   string           `arg:"password" doc:"The password of a zip file."`
	Options    bind.TextOrFalse `arg:"options" doc:"Options for tar or unzip, which then does the extracting."`
	ListWith   bind.TextOrFalse `arg:"list_options" doc:"Has no effect: the compression is recognised from the content."`
	UseUnzip   bool             `arg:"use_cmd_unzip" doc:"Have unzip do the extracting."`
	KeepModes  bool             `arg:"extract_perms" default:"true" doc:"Keep the modes that a zip file records."`
	Force      bool             `arg:"force" doc:"Remove a path of the wrong type that is in a member's way."`
	Overwrite  bool             `arg:"overwrite" doc:"Extract every time."`
	Clean      bool             `arg:"clean" doc:"Before extracting, remove the archive's top-level paths."`
	CleanAll   bool             `arg:"clean_parent" doc:"Before extracting, remove the whole folder."`
	localfs.Owner
	OwnedPath  string      `arg:"enforce_ownership_on" doc:"The path to give the owner to, in place of the archive's top-level paths."`
	IfMissing  string      `arg:"if_missing" doc:"Do nothing if this path exists."`
	OneTopDir  bool        `arg:"enforce_toplevel" default:"true" doc:"Refuse an archive that is not all in one folder."`
	TrimOutput value.Value `arg:"trim_output" doc:"List only so many files; True means 100."`
	Saltenv    string      `arg:"saltenv" doc:"The saltenv of the source; by default the state's."`
}

// extraction is one archive.extracted state as it is worked out.
type extraction struct {
	extractedArgs
	env   *function.Env
	from  fetch.Source
	perms localfs.Perms
	tool  []string // the command that extracts, if we do not
	strip int
	// reshapes is set if the tool's options may rename members or leave some out.
	reshapes bool
	last     record
	// installed is the digest of what this state last extracted, whatever its source was.
	installed string
	digest    string
	members   []member
	placed    []member // the members under the names that they get
}

func planExtracted(ctx context.Context, env *function.Env, a extractedArgs) (function.Plan, error) {
	if err := a.validate(); err != nil {
		return function.Plan{}, err
	}
	if a.IfMissing != "" && localfs.Exists(a.IfMissing) {
		return function.Unchanged("Path %s exists", a.IfMissing), nil
	}
	x := &extraction{extractedArgs: a, env: env}
	if err := x.prepare(ctx); err != nil {
		return function.Plan{}, err
	}
	known := x.digest != "" && x.digest == x.last.Digest
	if known && a.TrustHash && !x.last.Untrusted && x.installed == x.digest {
		return function.Unchanged("Archive %s existing source sum is the same as the expected one and skip_files_list_verify argument was set to True. Extraction is not needed", x.from.Location), nil
	}
	undecided := function.Plan{Outcome: function.Outcome{Verdict: function.WouldChange,
		Comment: "Archive " + x.from.String() + " would be cached (if necessary) and checked to discover if extraction is needed"}}
	remoteTest := env.Test && x.from.Scheme != files.Local
	if known {
		x.members = x.last.Members
	} else if remoteTest && (x.digest != "" || x.last.Digest == "") {
		return undecided, nil // a dry run downloads no archive that it has never seen
	} else if err := x.list(ctx); err != nil {
		return function.Plan{}, err
	}
	if err := x.place(ctx); err != nil {
		return function.Plan{}, err
	}
	plan, err := x.plan(ctx)
	if remoteTest && plan.Apply != nil && plan.Changes.Len() == 0 {
		plan.Comment = undecided.Comment
	}
	if plan.Apply == nil {
		x.dropSource()
	}
	return plan, err
}

func (a *extractedArgs) validate() error {
	name := filepath.Clean(a.Name)
	switch owned, _ := filepath.Rel(name, a.OwnedPath); {
	case !filepath.IsAbs(name):
		return fmt.Errorf("%s is not an absolute path", a.Name)
	case localfs.IsFile(name):
		return fmt.Errorf("%s exists and is not a directory", name)
	case a.TrustHash && a.SkipVerify:
		return errors.New(`Only one of "skip_files_list_verify" and "skip_verify" can be set to True`)
	case a.Clean && a.CleanAll:
		return errors.New("Only one of 'clean' and 'clean_parent' can be set to True")
	case a.CleanAll && filepath.Dir(name) == name:
		return errors.New(`Refusing to use 'clean_parent' on "/"`)
	case a.IfMissing != "" && !filepath.IsAbs(a.IfMissing):
		return errors.New("Value for 'if_missing' is not an absolute path")
	case a.OwnedPath != "" && !filepath.IsLocal(owned):
		return fmt.Errorf("Value for 'enforce_ownership_on' must be an absolute path within %s/", name)
	}
	a.Name = strings.TrimSuffix(name, "/") + "/"
	return nil
}

func (x *extraction) prepare(ctx context.Context) (err error) {
	if x.perms, err = x.Owner.Resolve(x.env, localfs.Mode{}); err != nil {
		return err
	}
	if x.from, err = x.Verification.Resolve(ctx, x.env, x.Source, x.env.SaltenvOr(x.Saltenv), ""); err != nil {
		return err
	}
	if err = x.chooseTool(); err != nil {
		return err
	}
	x.last, x.digest = loadRecord(x.recordPath()), x.from.Digest.Sum
	x.installed = cmp.Or(loadRecord(x.statePath()).Digest, x.last.Digest)
	if x.from.Scheme == files.Served {
		var entry files.Entry
		entry, err = x.env.Files.Stat(ctx, x.from.Saltenv, x.from.Path)
		x.digest = entry.Hash
	} else if x.from.Scheme == files.Local && x.digest == "" {
		x.digest, err = files.HashFile(x.from.Path, files.SHA256)
	}
	return x.from.Explain(err)
}

func (x *extraction) recordPath() string { return recordPath(x.env, x.Name, x.from.String()) }

// statePath is for the record that follows a state from one source to the next, as from one release to another.
func (x *extraction) statePath() string {
	id := ""
	if x.env.Step != nil {
		id = x.env.Step.ID
	}
	return recordPath(x.env, x.Name, "state\x00"+id)
}

// remember records the archive as the one that is in place.
func (x *extraction) remember() error {
	r := record{Digest: x.digest, Members: x.members, Untrusted: !x.TrustHash}
	if x.reshapes {
		r.Options, r.Placed = string(x.Options), x.placed
	}
	return cmp.Or(r.save(x.recordPath()), record{Digest: x.digest}.save(x.statePath()))
}

// formatOf goes by a name's ending, and is "" for one that tells nothing.
func formatOf(name string) string {
	name = strings.ToLower(name)
	for ending := range strings.FieldsSeq("tar tar.gz tgz tar.bz2 tbz2 tbz tar.xz txz tar.lzma tlz tar.zst tzst") {
		if strings.HasSuffix(name, "."+ending) {
			return "tar"
		}
	}
	if extension := filepath.Ext(name); extension == ".zip" || extension == ".rar" {
		return extension[1:]
	}
	return ""
}

func (x *extraction) chooseTool() (err error) {
	x.Format = cmp.Or(strings.ToLower(x.Format), formatOf(x.from.Path))
	switch {
	case x.Format == "":
		return errors.New("Could not guess archive_format from the value of the 'source' argument. Please set this archive_format to one of the following: tar, zip")
	case x.Format != "tar" && x.Format != "zip":
		return fmt.Errorf("The archive_format '%s' is not supported; use tar or zip", x.Format)
	case x.Format == "tar" && x.Password != "":
		return errors.New("The 'password' argument is only supported for zip archives")
	case x.Format == "tar" && x.Options != "":
		x.tool, x.strip, err = tarArguments(string(x.Options))
		x.reshapes = slices.ContainsFunc(x.tool, isReshaping)
	case x.Format == "zip" && (x.Options != "" || x.UseUnzip):
		x.tool, err = unzipArguments(string(x.Options), x.Password)
	}
	return err
}

func (x *extraction) open(ctx context.Context) (reader, error) {
	if err := x.from.VerifyLocal(); err != nil {
		return reader{}, x.from.Explain(err)
	}
	file, err := x.env.Files.Fetch(ctx, x.from.Location, x.from.Download)
	x.from.Reuse, x.from.UseETag = true, false // it is in the cache now
	return reader{file, x.Format, x.Password}, x.from.Explain(err)
}

func (x *extraction) list(ctx context.Context) error {
	archive, err := x.open(ctx)
	if err != nil {
		return err
	}
	defer archive.file.Close()
	if x.digest == "" {
		if x.digest, err = files.Hash(archive.file, files.SHA256); err != nil || x.digest == x.last.Digest {
			x.members = x.last.Members
			return err
		}
	}
	err = archive.each(ctx, func(e entry) error {
		if e.encrypted && x.Password == "" {
			return errNoPassword
		}
		x.members = append(x.members, e.member)
		return nil
	})
	if err == nil && len(x.members) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return fmt.Errorf("Cannot read %s as a %s archive: %w", x.from.Location, x.Format, err)
	}
	return nil
}

func (x *extraction) dropSource() {
	if cached, err := x.env.Files.CachedPath(x.from.Location); err == nil && !x.KeepSource && x.from.Scheme != files.Local {
		_ = os.Remove(cached) // it may never have been fetched
	}
}

func (x *extraction) plan(ctx context.Context) (function.Plan, error) {
	if err := cmp.Or(refuseEscapes(x.members, x.strip), refuseEscapes(x.placed, 0)); err != nil {
		return function.Refused("Archive %s was not extracted: %v", x.from.Location, err), nil
	}
	tops, placedInOne := topsOf(x.placed, 0)
	_, oneFolder := topsOf(x.members, x.strip)
	if x.OneTopDir && !oneFolder && !placedInOne {
		return function.Refused("Archive does not have a single top-level directory. To allow this archive to be extracted, set 'enforce_toplevel' to False, "+
			"and consider a folder of its own for it, such as %ssome_dir.", x.Name), nil
	}
	missing, doomed, err := x.inspect()
	if err != nil {
		return function.Plan{}, err
	}
	if len(doomed) > 0 && !x.Force && !x.Clean && !x.CleanAll {
		return function.Refused("The below paths (relative to %s) exist, but are the incorrect type (file instead of directory, symlink instead of file, etc.). "+
			"To proceed with extraction, set 'force' to True. Note that this will remove these paths before extracting.\n\n- %s", x.Name, strings.Join(doomed, "\n- ")), nil
	}
	reason, err := x.reason(ctx, missing)
	if err != nil {
		return function.Plan{}, err
	}
	if reason == "" && !x.Overwrite && len(doomed) == 0 {
		return x.planOwnership(ctx, tops)
	}
	comment := "Archive " + x.from.String() + " would be extracted to " + x.Name
	if x.Clean {
		doomed, comment = slices.Clone(tops), comment+", after cleaning destination path(s)"
	}
	return function.Pending(comment+reason, nil, func(ctx context.Context) (function.Outcome, error) {
		defer x.dropSource()
		changes := value.NewDict()
		if err := x.extract(ctx, doomed, changes); err != nil {
			return function.Outcome{Changes: changes}, fmt.Errorf("Failed to extract %s: %w", x.from.Location, err)
		}
		changed, err := x.own(ctx, tops, true)
		if changed {
			changes.Set("updated ownership", true)
		}
		return function.Done(x.from.String()+" extracted to "+x.Name+reason, changes), cmp.Or(err, x.remember())
	}), nil
}

// reason says why the archive is due to be extracted, or is "".
func (x *extraction) reason(ctx context.Context, missing bool) (_ string, err error) {
	if missing {
		return ", due to absence of one or more files/dirs", nil
	}
	updated := x.HashUpdate && x.installed != x.digest
	if updated && x.installed == "" {
		// The members were put there unseen, perhaps from another release.
		updated, err = x.differs(ctx)
	}
	if updated {
		return ", due to source_hash update", err
	}
	return "", err
}

func (x *extraction) planOwnership(ctx context.Context, tops []string) (function.Plan, error) {
	const present = "All files in archive are already present"
	wrong, err := x.own(ctx, tops, false)
	// An archive that changed unseen must still count as an update if source_hash_update is set later.
	unrecorded := x.last.Digest == "" || x.TrustHash && x.last.Untrusted || !localfs.Exists(x.statePath())
	switch {
	case err != nil:
	case x.installed == "" || x.installed == x.digest && unrecorded:
		err = x.remember()
	case x.last.Digest == "":
		err = record{Digest: x.digest, Members: x.members, Untrusted: true}.save(x.recordPath())
	}
	if !wrong || err != nil {
		return function.Unchanged(present), err
	}
	changes := value.NewDict("updated ownership", true)
	return function.Pending(present+". Ownership would be updated on one or more files/directories.", changes, func(ctx context.Context) (function.Outcome, error) {
		defer x.dropSource()
		_, err := x.own(ctx, tops, true)
		return function.Done(present, changes), err
	}), nil
}
