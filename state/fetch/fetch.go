// Package fetch holds the arguments with which states name, verify and render
// their sources. Nothing from the web is used unverified unless the state says so.
package fetch

import (
	"cmp"
	"context"
	"fmt"
	"unicode/utf8"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/render"
	"salt/state/value"
)

// Verification is the arguments that say how a source is checked.
type Verification struct {
	SourceHash     bind.TextOrFalse `arg:"source_hash" doc:"The hash of a source that is not salt://: HASH, TYPE=HASH, or the URL of a file of hashes."`
	SourceHashName bind.TextOrFalse `arg:"source_hash_name" doc:"The name to look for in a file of hashes."`
	SkipVerify     bool             `arg:"skip_verify" doc:"Accept a web source without a hash. It is fetched once, and then comes from the cache."`
	VerifySSL      bool             `arg:"verify_ssl" default:"true" doc:"Verify the certificate of an https server."`
	UseETag        bool             `arg:"use_etag" doc:"Accept a web source without a hash, and fetch it again when its ETag changes."`
	Signature      value.Value      `arg:"signature" doc:"The URL of a detached gpg signature that the source must have, or a list of them."`
	HashSignature  value.Value      `arg:"source_hash_sig" doc:"The URL of a detached signature of the file of hashes, or True if it holds its own."`
	SignedByAny    value.Value      `arg:"signed_by_any" doc:"Fingerprints of keys, of which one must have signed."`
	SignedByAll    value.Value      `arg:"signed_by_all" doc:"Fingerprints of keys that must all have signed."`
	Keys
}

// Source is a location with the way to fetch it.
type Source struct {
	files.Location
	files.Download
}

// Resolve picks the source for the file target, and finds the digest that it must have.
func (v Verification) Resolve(ctx context.Context, env *function.Env, choices files.Choices, saltenv, target string) (s Source, err error) {
	s, err = v.locate(ctx, env, choices, saltenv, target)
	if err == nil && v.signsContent() {
		err = v.verifySource(ctx, env, &s, saltenv)
	}
	return s, err
}

func (v Verification) locate(
	ctx context.Context, env *function.Env, choices files.Choices, saltenv, target string,
) (s Source, err error) {
	s.Download = files.Download{Opts: env.Opts, Reuse: v.SkipVerify, UseETag: v.UseETag, Insecure: !v.VerifySSL}
	choice, err := env.Files.Choose(ctx, choices, saltenv, s.Download)
	if err != nil {
		return s, err
	}
	signed := value.Truthy(v.HashSignature)
	s.Location, err = files.Locate(choice.URL, saltenv)
	if err != nil || (s.Scheme == files.Served || v.SkipVerify) && !signed {
		return s, err
	}
	hash := files.SourceHash{Text: cmp.Or(choice.Hash, string(v.SourceHash)), Saltenv: saltenv, Name: string(v.SourceHashName), Target: target, Source: choice.URL}
	if hash.Text != "" || signed {
		s.Digest, err = v.ResolveHash(ctx, env, hash)
	} else if s.Scheme == files.Web && !v.UseETag {
		err = fmt.Errorf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify to True", s.Location)
	}
	if err == nil && s.Scheme == files.Served {
		err = s.verifyServed(ctx, env)
	}
	return s, err
}

// ResolveHash returns the digest that a source_hash stands for, having checked any source_hash_sig.
func (v Verification) ResolveHash(ctx context.Context, env *function.Env, hash files.SourceHash) (files.Digest, error) {
	download := files.Download{Opts: env.Opts, Insecure: !v.VerifySSL}
	if value.Truthy(v.HashSignature) {
		return v.resolveSignedHash(ctx, env, hash, download)
	}
	return env.Files.ResolveHash(ctx, hash, download)
}

// verifyServed holds a file of the tree to a signed hash, which the file server's own does not replace.
func (s Source) verifyServed(ctx context.Context, env *function.Env) error {
	path, err := env.Files.FetchPath(ctx, s.Location, s.Download)
	if err != nil {
		return s.Explain(err)
	}
	s.Scheme, s.Path = files.Local, path
	return s.VerifyLocal()
}

// VerifyLocal checks a local source against its digest. Other sources are checked as they are fetched.
func (s Source) VerifyLocal() error {
	if s.Scheme != files.Local || s.Digest.Sum == "" {
		return nil
	}
	got, err := files.HashFile(s.Path, s.Digest.Type)
	if err == nil && got != s.Digest.Sum {
		err = &files.MismatchError{Source: s.String(), Want: s.Digest, Got: got}
	}
	return err
}

// Explain words a failure to get the source as Salt does.
func (s Source) Explain(err error) error {
	switch {
	case err == nil || s.Scheme != files.Web && !files.Missing(err):
		return err
	case s.Scheme == files.Served:
		return fmt.Errorf("Source file %s not found in saltenv '%s'", s.Location, s.Saltenv)
	case s.Scheme == files.Local:
		return need.Missing(need.Path, s.Path, "Local file source %s does not exist", s.Path)
	}
	return fmt.Errorf("Failed to cache %s: %w", s.Location, err)
}

// Variables is the arguments that give a template its own variables.
type Variables struct {
	Defaults value.Value `arg:"defaults" doc:"A dict of variables for the template."`
	Context  value.Value `arg:"context" doc:"A dict of variables that override the defaults."`
}

// Check refuses variables that are not dicts.
func (v Variables) Check() error {
	if _, ok := v.Context.(*value.Dict); !ok && value.Truthy(v.Context) {
		return fmt.Errorf("Context must be formed as a dict")
	}
	if _, ok := v.Defaults.(*value.Dict); !ok && value.Truthy(v.Defaults) {
		return fmt.Errorf("Defaults must be formed as a dict")
	}
	return nil
}

// Over returns the variables laid over base, in a copy that a template may change.
func (v Variables) Over(base *value.Dict) *value.Dict {
	defaults, _ := v.Defaults.(*value.Dict)
	overrides, _ := v.Context.(*value.Dict)
	merged := value.SizedDict(base.Len() + defaults.Len() + overrides.Len())
	for _, layer := range [...]*value.Dict{base, defaults, overrides} {
		for key, item := range layer.All() {
			merged.Set(key, value.Clone(item))
		}
	}
	return merged
}

// Rendered fetches a template and renders it. A binary file comes back as it is.
func Rendered(ctx context.Context, env *function.Env, l files.Location, download files.Download, engine string, variables *value.Dict) (string, error) {
	data, err := env.Files.FetchAll(ctx, l, download)
	if err != nil {
		return "", err
	}
	return Render(ctx, env, l, data, engine, variables)
}

// Render is Rendered for content that was already fetched from l.
func Render(ctx context.Context, env *function.Env, l files.Location, data []byte, engine string, variables *value.Dict) (string, error) {
	if !utf8.Valid(data) && !localfs.IsText(data) {
		return string(data), nil
	}
	request := render.Request{Name: l.String(), Text: data, Saltenv: l.Saltenv, Context: variables}
	if l.Scheme == files.Served {
		request.Path = l.Path
	}
	return render.Text(ctx, env, engine, request)
}

// RenderText renders a template that is an argument and not a file.
func RenderText(ctx context.Context, env *function.Env, text, saltenv, engine string, variables *value.Dict) (string, error) {
	if text == "" {
		return "", nil
	}
	return render.Text(ctx, env, engine, render.Request{Name: "<string>", Text: []byte(text), Saltenv: saltenv, Context: variables})
}
