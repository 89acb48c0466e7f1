package vault

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"salt/state/function"
	"salt/state/value"
)

// mounts remembers, for one job, which secret engines keep versions.
type mounts struct{ versioned sync.Map }

// place is a secret's path. Its mount is set only if that keeps versions, and so puts a word before the name.
type place struct{ mount, name string }

func locate(ctx context.Context, env *function.Env, path string) (place, error) {
	path = strings.TrimLeft(path, "/")
	within := func(mount string, versioned bool) place {
		if !versioned {
			return place{name: path}
		}
		name := strings.TrimPrefix(strings.TrimPrefix(path, strings.TrimSuffix(mount, "/")), "/")
		return place{mount, name}
	}
	known := &function.Instance[mounts](env.Memo).versioned
	for mount, versioned := range known.Range {
		if strings.HasPrefix(path, mount.(string)) {
			return within(mount.(string), versioned.(bool)), nil
		}
	}
	answer, err := call(ctx, env, request{method: http.MethodGet, path: "sys/internal/ui/mounts/" + path})
	mount := answer.Dict("data")
	if Withheld(err) { // the request itself will say why
		err = nil
	}
	if mount.Text("path") == "" {
		return place{name: path}, err
	}
	versioned := mount.Dict("options").Text("version") == "2"
	known.Store(mount.Text("path"), versioned)
	return within(mount.Text("path"), versioned), nil
}

func (p place) versioned() bool { return p.mount != "" }

// under returns the path for one kind of request. A name may come with that word already, as Salt allows.
func (p place) under(kind string) string {
	if !p.versioned() {
		return p.name
	}
	return p.mount + kind + "/" + strings.TrimPrefix(p.name, kind+"/")
}

// Secret is what one path holds.
type Secret struct {
	Data *value.Dict
	// Metadata is nil unless its engine keeps versions.
	Metadata *value.Dict
}

// Read returns a secret, and has it masked.
func Read(ctx context.Context, env *function.Env, path string) (Secret, error) {
	p, err := locate(ctx, env, path)
	if err != nil {
		return Secret{}, err
	}
	answer, err := call(ctx, env, request{method: http.MethodGet, path: p.under("data")})
	secret := Secret{Data: answer.Dict("data")}
	if p.versioned() {
		secret = Secret{secret.Data.Dict("data"), secret.Data.Dict("metadata")}
	}
	env.Conceal(secret.Data)
	return secret, err
}

// Write replaces a secret, and returns what Vault says of the new version, or nil.
func Write(ctx context.Context, env *function.Env, path string, data *value.Dict) (*value.Dict, error) {
	return write(ctx, env, path, data, nil)
}

func write(ctx context.Context, env *function.Env, path string, data, options *value.Dict) (*value.Dict, error) {
	env.Conceal(data)
	p, err := locate(ctx, env, path)
	if err != nil {
		return nil, err
	}
	if p.versioned() {
		data = value.NewDict("data", data, "options", options.Copy())
	}
	answer, err := call(ctx, env, request{method: http.MethodPost, path: p.under("data"), body: data})
	if !p.versioned() {
		env.Conceal(answer.Dict("data")) // other engines answer a write with a secret
	}
	return answer.Dict("data"), err
}

// Update changes some keys of a secret, which it creates if need be. A key whose value is None is removed.
// Where versions are kept, it fails rather than undo another's write.
func Update(ctx context.Context, env *function.Env, path string, changes *value.Dict) (*value.Dict, error) {
	present, err := Read(ctx, env, path)
	if err != nil && !Missing(err) {
		return nil, err
	}
	data, options := present.Data.Copy(), value.NewDict()
	for key, v := range changes.All() {
		if data.Set(key, v); v == nil {
			data.Delete(key)
		}
	}
	options.Set("cas", present.Metadata.Get("version"))
	if missing, ok := errors.AsType[*StatusError](err); ok {
		options.Set("cas", missing.version)
	}
	return write(ctx, env, path, data, options)
}

// List returns the names under a path.
func List(ctx context.Context, env *function.Env, path string) ([]value.Value, error) {
	p, err := locate(ctx, env, path)
	if err != nil {
		return nil, err
	}
	answer, err := call(ctx, env, request{method: "LIST", path: p.under("metadata")})
	return value.Listify(answer.Dict("data").Get("keys")), err
}

// Delete removes a secret, or hides its latest version.
func Delete(ctx context.Context, env *function.Env, path string) error {
	p, err := locate(ctx, env, path)
	if err == nil {
		_, err = call(ctx, env, request{method: http.MethodDelete, path: p.under("data")})
	}
	return err
}

// Destroy erases versions of a secret for good.
func Destroy(ctx context.Context, env *function.Env, path string, versions []int) error {
	p, err := locate(ctx, env, path)
	if err != nil {
		return err
	}
	if !p.versioned() {
		return errors.New("the engine of " + path + " keeps no versions; use vault.delete_secret")
	}
	body := value.NewDict("versions", value.From(versions))
	_, err = call(ctx, env, request{method: http.MethodPost, path: p.under("destroy"), body: body})
	return err
}

// Query sends any request, and returns the whole answer, in which it masks nothing.
func Query(ctx context.Context, env *function.Env, method, path, query string, body *value.Dict) (*value.Dict, error) {
	return call(ctx, env, request{method: method, path: strings.TrimLeft(path, "/"), query: query, body: body})
}
