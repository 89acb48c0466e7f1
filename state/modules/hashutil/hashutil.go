// Package hashutil is the execution module for digests, signatures and base64.
package hashutil

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"slices"
	"strings"

	"salt/state/digest"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// Module returns the hashutil module.
func Module() function.Module {
	return function.Module{Name: "hashutil", Functions: []function.Function{
		function.Query("digest", "Return a string's hash in hex.", digestText),
		function.Query("digest_file", "Return a file's hash in hex.", digestFile),
		hasher("md5"), hasher("sha256"), hasher("sha512"),
		coder("base64_b64encode", "Encode a string in base64, on one line.", func(text string) (value.Value, error) { return digest.Encode(text), nil }),
		coder("base64_encodestring", "Encode a string in base64, in lines of 76 characters.", func(text string) (value.Value, error) { return inLines(text), nil }),
		coder("base64_b64decode", "Decode base64.", digest.Decode),
		coder("base64_decodestring", "Decode base64.", digest.Decode),
		function.Query("base64_encodefile", "Return a file's content in base64.", encodeFile),
		function.Define("base64_decodefile", "Decode base64 into a file.", decodeFile),
		function.Query("hmac_compute", "Return a string's HMAC-SHA256 in hex.", sign),
		function.Query("hmac_signature", "Check a string's HMAC-SHA256, given in base64.", verify),
		function.Query("github_signature", "Check the signature of a GitHub web hook.", verifyGitHub),
	}}
}

type textArgs struct {
	Text string `arg:"instr,required" doc:"The string."`
}

type algorithmArgs struct {
	Algorithm string `arg:"checksum" default:"md5" doc:"The hash, such as sha256."`
}

func coder(name, doc string, code func(string) (value.Value, error)) function.Function {
	return function.Query(name, doc, func(_ context.Context, _ *function.Env, a textArgs) (value.Value, error) { return code(a.Text) })
}

func hasher(algorithm string) function.Function {
	return coder(algorithm+"_digest", "Return a string's hash in hex.", func(text string) (value.Value, error) { return digest.Hex(algorithm, text) })
}

func digestText(_ context.Context, _ *function.Env, a struct {
	textArgs
	algorithmArgs
}) (string, error) {
	return digest.Hex(a.Algorithm, a.Text)
}

func digestFile(_ context.Context, _ *function.Env, a struct {
	Path string `arg:"infile,required" doc:"The file."`
	algorithmArgs
}) (string, error) {
	return files.HashFile(a.Path, a.Algorithm)
}

func inLines(text string) string {
	var out strings.Builder
	for chunk := range slices.Chunk([]byte(text), 57) {
		out.WriteString(digest.Encode(string(chunk)) + "\n")
	}
	return out.String()
}

func encodeFile(_ context.Context, _ *function.Env, a struct {
	Path string `arg:"fname,required" doc:"The file."`
}) (string, error) {
	file, err := files.OpenFile(a.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := files.ReadAll(file)
	return inLines(string(data)), err
}

func decodeFile(ctx context.Context, env *function.Env, a struct {
	textArgs
	Path string `arg:"outfile,required" doc:"The file to write."`
}) (bool, error) {
	decoded, err := digest.Decode(a.Text)
	if data, binary := decoded.(value.Bytes); binary {
		decoded = string(data)
	}
	if err == nil {
		err = localfs.Rewrite(ctx, env, a.Path, value.Str(decoded))
	}
	return err == nil, err
}

type signedArgs struct {
	Text   string `arg:"string,required" doc:"The message."`
	Secret string `arg:"shared_secret,required" doc:"The key."`
}

type challengeArgs struct {
	signedArgs
	Signature string `arg:"challenge_hmac,required" doc:"The signature to check."`
}

func sign(_ context.Context, _ *function.Env, a signedArgs) (string, error) {
	return digest.Sign(a.Text, a.Secret), nil
}

func verify(_ context.Context, _ *function.Env, a challengeArgs) (bool, error) {
	return digest.Verify(a.Text, a.Secret, a.Signature), nil
}

func verifyGitHub(_ context.Context, _ *function.Env, a challengeArgs) (bool, error) {
	algorithm, signature, _ := strings.Cut(a.Signature, "=")
	mac, err := digest.HMAC(algorithm, a.Text, a.Secret)
	return err == nil && hmac.Equal([]byte(hex.EncodeToString(mac)), []byte(signature)), err
}
