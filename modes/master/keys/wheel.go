package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

// Wheel returns the key.* wheel functions, through which salt-key, the API and the reactor all work.
func (r *Ring) Wheel() function.Module {
	return function.Module{Name: "key", Functions: []function.Function{
		function.Query("list", "List the keys of one standing: accepted, unaccepted, rejected, denied or all.", r.list),
		function.Query("list_all", "List every key by its standing.", func(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
			return r.list(ctx, env, listArgs{"all"})
		}),
		function.Query("name_match", "List the keys whose ids match.", func(ctx context.Context, _ *function.Env, args matchArgs) (selection, error) {
			return r.match(ctx, args.Match)
		}),
		function.Query("finger", "Return the fingerprints of the keys whose ids match.", r.describe(pki.EitherKey.Fingerprint)),
		function.Query("print", "Return the public keys whose ids match.", r.describe(pki.EitherKey.PEM)),
		function.Query("key_str", "The same as key.print.", r.describe(pki.EitherKey.PEM)),
		function.Query("finger_master", "Return the fingerprint of the master's key.",
			func(context.Context, *function.Env, hashArgs) (*value.Dict, error) {
				return value.NewDict("local", r.describeOwn(pki.EitherKey.Fingerprint)), nil
			}),
		function.Query("master_key_str", "Return the master's public key.", func(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
			return value.NewDict("local", r.describeOwn(pki.EitherKey.PEM)), nil
		}),
		function.Define("accept", "Accept the waiting keys whose ids match.", r.accept),
		function.Define("accept_dict", "Accept the keys in a dict of ids by standing.", r.accept),
		function.Define("reject", "Reject the waiting keys whose ids match.", r.reject),
		function.Define("reject_dict", "Reject the keys in a dict of ids by standing.", r.reject),
		function.Define("delete", "Delete the keys whose ids match, and what the master knows of those minions.", r.delete),
		function.Define("delete_dict", "Delete the keys in a dict of ids by standing.", r.delete),
		function.Define("gen", "Make a key pair, and store nothing.", func(context.Context, *function.Env, genArgs) (*value.Dict, error) {
			return pair(pki.Generate()), nil
		}),
		function.Define("gen_accept", "Make a key pair, and accept its public half for an id.", r.genAccept),
	}}
}

// selection is ids by the standing of their keys.
type selection map[wire.Standing][]wire.MinionID

// Value implements value.Valuer.
func (s selection) Value() value.Value {
	d := value.NewDict()
	for _, standing := range storage.Standings() {
		if ids, ok := s[standing]; ok {
			d.Set(storage.FolderOf(standing), value.Strings(ids))
		}
	}
	return d
}

type listArgs struct {
	Standing string `arg:"match,required" doc:"The standing, or its first letters."`
}

func (r *Ring) list(ctx context.Context, _ *function.Env, args listArgs) (*value.Dict, error) {
	prefixes := map[wire.Standing][]string{wire.Accepted: {"acc"}, wire.Pending: {"pre", "un"}, wire.Rejected: {"rej"}, wire.Denied: {"den"}}
	listed := selection{}
	for _, standing := range storage.Standings() {
		if slices.ContainsFunc(append(prefixes[standing], "all"), func(p string) bool { return strings.HasPrefix(args.Standing, p) }) {
			ids, err := r.Store.KeyIDs(ctx, standing)
			if listed[standing] = ids; err != nil {
				return nil, err
			}
		}
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("'%s' is not a standing; use accepted, unaccepted, rejected, denied or all", args.Standing)
	}
	d := value.DictFrom(listed)
	if len(listed) > 1 {
		d.Set("local", value.NewList("master.pem", "master.pub"))
	}
	return d, nil
}

type matchArgs struct {
	Match value.Value `arg:"match,required" doc:"A glob, several with commas, a list of them, or a dict of exact ids by standing."`
}

func (r *Ring) match(ctx context.Context, match value.Value) (selection, error) {
	exact, isDict := match.(*value.Dict)
	globs := value.Texts(value.Listify(match))
	if text, ok := match.(string); ok {
		globs = strings.Split(text, ",")
	}
	found := selection{}
	for _, standing := range storage.Standings() {
		ids, err := r.Store.KeyIDs(ctx, standing)
		if err != nil {
			return nil, err
		}
		named := value.Texts(value.Listify(exact.Get(storage.FolderOf(standing))))
		slices.Sort(named)
		for _, id := range ids {
			_, matches := slices.BinarySearch(named, string(id))
			if matches || !isDict && slices.ContainsFunc(globs, func(glob string) bool { return regex.Glob(glob, string(id)) }) {
				found[standing] = append(found[standing], id)
			}
		}
	}
	return found, nil
}

type describeArgs struct {
	matchArgs
	hashArgs
}

type hashArgs struct {
	HashType string `arg:"hash_type,unsupported" default:"sha256"`
}

// describeOwn gives the RSA key too, since a Python minion's master_finger must be that one's.
func (r *Ring) describeOwn(form func(pki.EitherKey) string) *value.Dict {
	own := value.NewDict("master.pub", form(r.Own))
	if r.OwnRSA != "" {
		own.Set("master_rsa.pub", form(r.OwnRSA))
	}
	return own
}

func (r *Ring) describe(form func(pki.EitherKey) string) func(context.Context, *function.Env, describeArgs) (*value.Dict, error) {
	return func(ctx context.Context, _ *function.Env, args describeArgs) (*value.Dict, error) {
		found, err := r.match(ctx, args.Match)
		described := value.NewDict()
		if glob, _ := args.Match.(string); regex.Glob(glob, "master.pub") {
			described.Set("local", r.describeOwn(form))
		}
		for _, standing := range storage.Standings() {
			byID := value.NewDict()
			for _, id := range found[standing] {
				record, err := r.Lookup(ctx, id)
				if err != nil {
					return nil, err
				}
				byID.Set(string(id), form(record.Shown(standing)))
				described.Set(storage.FolderOf(standing), byID)
			}
		}
		return described, err
	}
}

type acceptArgs struct {
	matchArgs
	Rejected bool `arg:"include_rejected" doc:"Also accept rejected keys."`
	Denied   bool `arg:"include_denied" doc:"Also accept denied keys, in place of those that they clashed with."`
}

func (r *Ring) accept(ctx context.Context, env *function.Env, args acceptArgs) (selection, error) {
	return r.moveAll(ctx, env, args.Match, wire.Accepted, map[wire.Standing]bool{wire.Pending: true, wire.Rejected: args.Rejected, wire.Denied: args.Denied})
}

type rejectArgs struct {
	matchArgs
	Accepted bool `arg:"include_accepted" doc:"Also reject accepted keys."`
	Denied   bool `arg:"include_denied" doc:"Also reject denied keys."`
}

func (r *Ring) reject(ctx context.Context, env *function.Env, args rejectArgs) (selection, error) {
	return r.moveAll(ctx, env, args.Match, wire.Rejected, map[wire.Standing]bool{wire.Pending: true, wire.Accepted: args.Accepted, wire.Denied: args.Denied})
}

func (r *Ring) delete(ctx context.Context, env *function.Env, args matchArgs) (selection, error) {
	_, err := r.moveAll(ctx, env, args.Match, "", map[wire.Standing]bool{wire.Accepted: true, wire.Pending: true, wire.Rejected: true, wire.Denied: true})
	return selection{}, err
}

func (r *Ring) moveAll(ctx context.Context, env *function.Env, match value.Value, to wire.Standing, from map[wire.Standing]bool) (selection, error) {
	found, err := r.match(ctx, match)
	done := selection{}
	var refused error
	for _, standing := range storage.Standings() {
		for i := 0; i < len(found[standing]) && from[standing] && err == nil; i++ {
			var moved bool
			moved, err = r.move(ctx, env.Job.User, found[standing][i], standing, to)
			if moved {
				done[to] = append(done[to], found[standing][i])
			}
			if wire.CodeOf(err) == wire.CodeInvalid { // one odd id must not keep the others waiting
				refused, err = errors.Join(refused, err), nil
			}
		}
	}
	return done, errors.Join(err, refused)
}

type genArgs struct {
	ID   wire.MinionID `arg:"id_,alias=id" doc:"The minion's id."`
	Size int           `arg:"keysize" doc:"Has no effect: every key is Ed25519."`
}

type genAcceptArgs struct {
	genArgs
	Force bool `arg:"force" doc:"Replace a key that is already accepted."`
}

func pair(identity *pki.Identity) *value.Dict {
	return value.NewDict("priv", identity.PrivatePEM(), "pub", identity.Public().PEM())
}

func (r *Ring) genAccept(ctx context.Context, env *function.Env, args genAcceptArgs) (*value.Dict, error) {
	if err := cmp.Or(args.ID.Validate(), args.ID.CheckPlain()); err != nil {
		return nil, err
	}
	identity, taken := pki.Generate(), false
	err := r.Store.UpdateKey(ctx, args.ID, func(record *storage.KeyRecord) {
		if taken = record.Standing == wire.Accepted; !taken || args.Force {
			record.Standing, record.Key, record.RSA = wire.Accepted, identity.Public(), ""
		}
	})
	if err != nil || taken && !args.Force {
		return nil, err
	}
	r.announce(ctx, env.Job.User, args.ID, identity.Public(), wire.Accepted, taken)
	return pair(identity), nil
}
