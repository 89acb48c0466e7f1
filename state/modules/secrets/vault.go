package secrets

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
	"salt/state/vault"
)

// VaultModule returns the vault functions and states.
func VaultModule() function.Module {
	return function.Module{Name: "vault", Functions: []function.Function{
		function.Query("read_secret", "Return a secret, or one of its keys.", readSecret),
		function.Query("list_secrets", "List the names under a path.", listSecrets),
		function.Define("write_secret", "Replace a secret with the keyword arguments.", writeSecret),
		function.Define("write_raw", "Replace a secret with a dict.", writeRaw),
		function.Define("patch_secret", "Change some keys of a secret.", patchSecret),
		function.Define("delete_secret", "Remove a secret, or hide its latest version.", deleteSecret),
		function.Define("destroy_secret", "Erase versions of a secret.", destroySecret),
		function.Define("query", "Send any request to Vault.", queryVault),
		function.Define("clear_token_cache", "Get a new token for the next request.", clearToken),
	}, States: []function.State{
		function.DefineState("policy_present", "Keep a policy.", planPolicy),
		function.DefineState("policy_absent", "Remove a policy.", planPolicyAbsent),
	}}
}

type path struct {
	Path string `arg:"path,required" doc:"The path, with its mount, such as secret/app/db."`
}

type fallback struct {
	Default bind.Optional `arg:"default" doc:"What to return if it is missing or forbidden, rather than fail."`
}

func readSecret(ctx context.Context, env *function.Env, a struct {
	path
	Key      string `arg:"key" doc:"One of its keys."`
	Metadata bool   `arg:"metadata" doc:"Return its data and its version's metadata."`
	fallback
}) (value.Value, error) {
	secret, err := vault.Read(ctx, env, a.Path)
	lacksKey := err == nil && a.Key != "" && !secret.Data.Has(a.Key)
	switch {
	case a.Default.Given && (lacksKey || vault.Withheld(err)):
		return a.Default.Value, nil
	case err != nil:
		return nil, fmt.Errorf("Failed to read secret! %w", err)
	case lacksKey:
		return nil, fmt.Errorf("Failed to read secret! %s has no key '%s'", a.Path, a.Key)
	case a.Key != "":
		return secret.Data.Get(a.Key), nil
	case a.Metadata && secret.Metadata != nil:
		return value.NewDict("data", secret.Data, "metadata", secret.Metadata), nil
	}
	return secret.Data, nil
}

func listSecrets(ctx context.Context, env *function.Env, a struct {
	path
	fallback
	KeysOnly bool `arg:"keys_only" doc:"Return the list itself, not a dict with it under 'keys'."`
}) (value.Value, error) {
	names, err := vault.List(ctx, env, a.Path)
	switch {
	case a.Default.Given && vault.Withheld(err):
		return a.Default.Value, nil
	case err != nil:
		return nil, fmt.Errorf("Failed to list secrets! %w", err)
	case a.KeysOnly:
		return value.NewList(names...), nil
	}
	return value.NewDict("keys", value.NewList(names...)), nil
}

// written is Vault's answer, or True if it had none.
func written(answer *value.Dict, err error) (value.Value, error) {
	if answer == nil {
		return true, err
	}
	return answer, err
}

type keywords struct {
	path
	Data *value.Dict `arg:"**" doc:"Keys and their values."`
}

func writeSecret(ctx context.Context, env *function.Env, a keywords) (value.Value, error) {
	return written(vault.Write(ctx, env, a.Path, a.Data))
}

func patchSecret(ctx context.Context, env *function.Env, a keywords) (value.Value, error) {
	return written(vault.Update(ctx, env, a.Path, a.Data))
}

func writeRaw(ctx context.Context, env *function.Env, a struct {
	path
	Data *value.Dict `arg:"raw,required" doc:"Keys and their values."`
}) (value.Value, error) {
	return written(vault.Write(ctx, env, a.Path, a.Data))
}

func deleteSecret(ctx context.Context, env *function.Env, a path) (bool, error) {
	return true, vault.Delete(ctx, env, a.Path)
}

func destroySecret(ctx context.Context, env *function.Env, a struct {
	path
	Versions []int `arg:"*" doc:"The versions."`
}) (bool, error) {
	return true, vault.Destroy(ctx, env, a.Path, a.Versions)
}

func queryVault(ctx context.Context, env *function.Env, a struct {
	Method  string      `arg:"method,required" doc:"Such as GET, LIST or POST."`
	Path    string      `arg:"endpoint,required" doc:"The path after /v1/, with any ?parameters."`
	Payload *value.Dict `arg:"payload" doc:"The request's body."`
}) (value.Value, error) {
	path, query, _ := strings.Cut(a.Path, "?")
	answer, err := vault.Query(ctx, env, strings.ToUpper(a.Method), path, query, a.Payload)
	env.Conceal(value.NewList(answer.Get("data"), answer.Dict("auth").Get("client_token")))
	return written(answer, err)
}

func clearToken(_ context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
	vault.DropToken(env.Host)
	return true, nil
}

type policy struct {
	Name string `arg:"name,required" doc:"The policy."`
}

func (p policy) send(ctx context.Context, env *function.Env, method string, body *value.Dict) (*value.Dict, error) {
	return vault.Query(ctx, env, method, "sys/policy/"+p.Name, "", body)
}

func planPolicy(ctx context.Context, env *function.Env, a struct {
	policy
	Rules string `arg:"rules,required" doc:"Its rules, in HCL."`
}) (function.Plan, error) {
	present, err := a.send(ctx, env, http.MethodGet, nil)
	change := ensure.Change{Failed: "Failed to write policy"}
	switch {
	case vault.Missing(err):
		change.Would, change.Done = "Policy would be created", "Policy was created"
		change.Changes = value.NewDict(a.Name, value.NewDict("old", nil, "new", a.Rules))
	case err != nil:
		return function.Plan{}, fmt.Errorf("Failed to get policy: %w", err)
	case present.Text("rules") == a.Rules:
		return function.Unchanged("Policy exists, and has the correct content"), nil
	default:
		change.Would, change.Done = "Policy would be changed", "Policy was updated"
		change.Changes = value.NewDict(a.Name, value.NewDict("change", localfs.Diff(present.Text("rules"), a.Rules)))
	}
	change.Planned = change.Changes
	return change.By(func(ctx context.Context) error {
		_, err := a.send(ctx, env, http.MethodPut, value.NewDict("policy", a.Rules))
		return err
	}), nil
}

func planPolicyAbsent(ctx context.Context, env *function.Env, p policy) (function.Plan, error) {
	_, err := p.send(ctx, env, http.MethodGet, nil)
	if vault.Missing(err) {
		return function.Unchanged("Policy is already absent"), nil
	}
	changes := value.NewDict("deleted", p.Name)
	return ensure.Change{
		Would:   "Policy would be deleted",
		Done:    "Policy has been deleted",
		Failed:  "Failed to delete policy",
		Planned: changes,
		Changes: changes,
	}.By(func(ctx context.Context) error {
		_, err := p.send(ctx, env, http.MethodDelete, nil)
		return err
	}), err
}
