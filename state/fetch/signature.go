package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// Keys is the arguments that say where gpg finds the keys that it trusts.
type Keys struct {
	Keyring   string `arg:"keyring" doc:"The keyring file that holds the signers' keys, in place of the default one."`
	GnupgHome string `arg:"gnupghome" doc:"The home folder of gpg."`
	Backend   string `arg:"sig_backend,unsupported" default:"gpg"`
}

const gpgTimeout = 10 * time.Minute

// signsContent reports whether the content itself must be signed. Signers alone ask for a signature within it.
func (v Verification) signsContent() bool {
	named := value.Truthy(v.SignedByAny) || value.Truthy(v.SignedByAll)
	return value.Truthy(v.Signature) || named && !value.Truthy(v.HashSignature)
}

// VerifyText checks the signature, if one is asked for, of content that has no source.
func (v Verification) VerifyText(ctx context.Context, env *function.Env, saltenv, text string) error {
	if !v.signsContent() {
		return nil
	}
	return v.verify(ctx, env, saltenv, strings.NewReader(text), v.Signature, io.Discard)
}

// verifySource also gives s the digest of what it verified, so that nothing else is taken later.
func (v Verification) verifySource(ctx context.Context, env *function.Env, s *Source, saltenv string) error {
	file, err := env.Files.Fetch(ctx, s.Location, s.Download)
	if err != nil {
		return s.Explain(err)
	}
	defer file.Close()
	if err := v.verify(ctx, env, saltenv, file, v.Signature, io.Discard); err != nil {
		if s.Scheme == files.Web {
			_ = os.Remove(file.Name()) // so that the next run asks the server again
		}
		return err
	}
	if s.Digest.Sum != "" || s.Scheme == files.Served {
		return nil
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	s.Digest.Type = files.SHA256
	s.Digest.Sum, err = files.Hash(file, files.SHA256)
	return err
}

// resolveSignedHash reads a file of hashes, and heeds only the part of it that is signed.
func (v Verification) resolveSignedHash(
	ctx context.Context, env *function.Env, hash files.SourceHash, download files.Download,
) (files.Digest, error) {
	l, err := files.Locate(hash.Text, hash.Saltenv)
	if err != nil {
		return files.Digest{}, errors.New("source_hash_sig needs a source_hash that is the URL or path of a file of hashes")
	}
	data, err := env.Files.FetchAll(ctx, l, files.Download{Opts: env.Opts, Insecure: download.Insecure})
	if err != nil {
		return files.Digest{}, fmt.Errorf("Source hash file %s could not be read: %w", l, err)
	}
	var signed bytes.Buffer
	detached := v.HashSignature
	if detached == true {
		detached = nil
	}
	if err := v.verify(ctx, env, hash.Saltenv, bytes.NewReader(data), detached, &signed); err != nil {
		return files.Digest{}, err
	}
	if detached == nil {
		data = signed.Bytes()
	}
	if hash.Text, err = scratch(data); err != nil {
		return files.Digest{}, err
	}
	defer os.Remove(hash.Text)
	return env.Files.ResolveHash(ctx, hash, download)
}

func scratch(data []byte) (string, error) {
	file, err := os.CreateTemp("", "__salt.tmp.*")
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}

// verify checks content against detached signatures. Without any, content holds its own, and signed gets
// what it covers.
func (v Verification) verify(
	ctx context.Context, env *function.Env, saltenv string, content io.ReadSeeker, detached value.Value, signed io.Writer,
) error {
	var signers []string
	var said string
	run := func(operands ...string) error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		report, err := v.gpg(ctx, env, content, signed, operands)
		good, complaints := readStatus(report)
		signers, said = append(signers, good...), said+complaints
		return err
	}
	if !value.Truthy(detached) {
		if err := run("--decrypt"); err != nil {
			return err
		}
	}
	for _, url := range value.Texts(value.Listify(detached)) {
		l, err := files.Locate(url, saltenv)
		if err != nil {
			return err
		}
		path, err := env.Files.FetchPath(ctx, l, files.Download{Opts: env.Opts, Insecure: !v.VerifySSL})
		if err != nil {
			return fmt.Errorf("Detached signature file %s could not be read: %w", l, err)
		}
		if err := run("--verify", "--", path, "-"); err != nil {
			return err
		}
	}
	if fault := v.judge(signers); fault != "" {
		return fmt.Errorf("The file's signature could not be verified: %s%s", fault, said)
	}
	return nil
}

func (k Keys) gpg(
	ctx context.Context, env *function.Env, in io.Reader, out io.Writer, operands []string,
) (string, error) {
	// The status shares a stream with the messages, in which gpg escapes any line break of a stranger's.
	argv := []string{"gpg", "--batch", "--no-tty", "--no-auto-key-retrieve", "--status-fd", "2"}
	if k.GnupgHome != "" {
		argv = append(argv, "--homedir", k.GnupgHome)
	}
	if k.Keyring != "" {
		argv = append(argv, "--no-default-keyring", "--keyring", k.Keyring)
	}
	children := env.Proc
	children.User, children.Via = "", nil // the cache is ours alone
	result, err := children.Run(ctx, proc.Command{
		Argv: append(argv, operands...), Env: []string{"LC_ALL=C"}, Stdin: in, Stdout: out, Timeout: gpgTimeout,
	})
	if err != nil {
		return "", fmt.Errorf("The file's signature could not be verified: %w", err)
	}
	return result.Stderr, nil
}

// readStatus returns the fingerprints, of keys and subkeys, of each good signature, and gpg's own words.
// A signature by a key that has expired or was revoked is valid to gpg, but not good.
func readStatus(report string) (signers []string, said string) {
	good, texts := false, 0
	for line := range strings.Lines(report) {
		status, isStatus := strings.CutPrefix(line, "[GNUPG:] ")
		words := strings.Fields(status)
		switch {
		case !isStatus:
			said += "\n" + strings.TrimSpace(line)
		case len(words) == 0:
		case words[0] == "PLAINTEXT":
			texts++
		case words[0] == "NEWSIG" || words[0] == "GOODSIG":
			good = words[0] == "GOODSIG"
		case words[0] == "VALIDSIG" && good && len(words) > 1:
			signers, good = append(signers, words[1], words[len(words)-1]), false
		}
	}
	if texts > 1 { // the others are not signed
		return nil, said
	}
	return signers, said
}

// judge says what is wrong with the signers, or returns "".
func (v Verification) judge(signers []string) string {
	signedBy := func(fingerprint string) bool {
		return slices.Contains(signers, strings.ToUpper(strings.ReplaceAll(fingerprint, " ", "")))
	}
	if len(signers) == 0 {
		return "it has no good signature by a key that gpg knows"
	}
	if wanted := fingerprints(v.SignedByAny); len(wanted) > 0 && !slices.ContainsFunc(wanted, signedBy) {
		return "it is signed by none of the keys in signed_by_any"
	}
	for _, fingerprint := range fingerprints(v.SignedByAll) {
		if !signedBy(fingerprint) {
			return "it is not signed by " + fingerprint
		}
	}
	return ""
}

func fingerprints(given value.Value) []string {
	if !value.Truthy(given) {
		return nil
	}
	return value.Texts(value.Listify(given))
}
