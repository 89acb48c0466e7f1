package certificates

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/need"
	"salt/state/source"
	"salt/state/value"
)

const pemBegin = "-----BEGIN "

// material is a key, a certificate or the like: a path, PEM, or DER as bytes, base64 or hex.
type material struct{ given value.Value }

// Bind implements bind.Binder.
func (m *material) Bind(v value.Value) error {
	if m.given = nil; value.Truthy(v) {
		m.given = v
	}
	return nil
}

// Value implements value.Valuer.
func (m material) Value() value.Value { return m.given }

func inline(data []byte) material { return material{value.Bytes(data)} }

func (m material) isSet() bool { return m.given != nil }

// path is the file that m names, or "".
func (m material) path() string {
	if text, ok := m.given.(string); ok && localfs.IsFile(text) {
		return text
	}
	return ""
}

func (m material) bytes() ([]byte, error) {
	text := value.Str(m.given)
	switch data, isData := m.given.(value.Bytes); {
	case isData:
		return []byte(data), nil
	case m.path() != "":
		return os.ReadFile(text)
	case strings.Contains(text, pemBegin):
		return []byte(text), nil
	case filepath.IsAbs(text):
		return nil, need.Missing(need.Path, text, "The file %s does not exist", text)
	}
	text = strings.Join(strings.Fields(strings.TrimPrefix(text, "b64:")), "")
	data, err := hex.DecodeString(text)
	if err != nil {
		data, err = base64.StdEncoding.DecodeString(text)
	}
	if err != nil {
		return nil, errors.New("Could not load the value: it is neither a file, nor PEM, base64 or hex")
	}
	return data, nil
}

// pemBlocks also reads entries that were indented, or whose line breaks a template spelled \n or lost.
func pemBlocks(data []byte) (blocks []*pem.Block) {
	if !bytes.Contains(data, []byte(pemBegin)) {
		return nil
	}
	entries := strings.Split(strings.ReplaceAll(source.Decode(data), `\n`, "\n"), pemBegin)
	for _, entry := range entries[1:] {
		kind, rest, _ := strings.Cut(entry, "-----")
		body, _, ended := strings.Cut(rest, "-----END "+kind+"-----")
		words := strings.Fields(body)
		block := &pem.Block{Type: kind, Headers: map[string]string{}}
		for len(words) > 1 && strings.HasSuffix(words[0], ":") {
			block.Headers[strings.TrimSuffix(words[0], ":")], words = words[1], words[2:]
		}
		var err error
		if block.Bytes, err = base64.StdEncoding.DecodeString(strings.Join(words, "")); ended && err == nil {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func toPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// parseOne reads the first PEM entry whose type ends in kind, or else DER.
func parseOne[T any](m material, kind string, parse func([]byte) (T, error)) (parsed T, encoding string, err error) {
	der, err := m.bytes()
	if err != nil {
		return parsed, "", err
	}
	encoding = "der"
	for _, block := range pemBlocks(der) {
		if strings.HasSuffix(block.Type, kind) {
			der, encoding = block.Bytes, "pem"
			break
		}
	}
	if parsed, err = parse(der); err != nil {
		err = fmt.Errorf("Could not load the %s: %w", strings.ToLower(kind), err)
	}
	return parsed, encoding, err
}

func (m material) request() (*x509.CertificateRequest, string, error) {
	return parseOne(m, "CERTIFICATE REQUEST", x509.ParseCertificateRequest)
}

func (m material) revocationList() (*x509.RevocationList, string, error) {
	return parseOne(m, "X509 CRL", x509.ParseRevocationList)
}

// chain returns at least one certificate, and the encoding that they were in.
func (m material) chain(passphrase string) (chain []*x509.Certificate, encoding string, err error) {
	data, err := m.bytes()
	if err != nil {
		return nil, "", err
	}
	var der []byte
	for _, block := range pemBlocks(data) {
		switch block.Type {
		case "CERTIFICATE":
			der, encoding = append(der, block.Bytes...), "pem"
		case "PKCS7":
			der, encoding = append(der, asn.Unbundle(block.Bytes)...), "pkcs7_pem"
		}
	}
	if der == nil {
		der, encoding = asn.Unbundle(data), "pkcs7_der"
	}
	if der == nil {
		der, encoding = data, "der"
	}
	chain, err = x509.ParseCertificates(der)
	if len(chain) > 0 {
		return chain, encoding, nil
	}
	_, leaf, others, unpacking := pkcs12.DecodeChain(data, passphrase)
	switch {
	case unpacking == nil:
		return append([]*x509.Certificate{leaf}, others...), "pkcs12", nil
	case errors.Is(unpacking, pkcs12.ErrIncorrectPassword):
		return nil, "", errWrongPassphrase
	case encoding == "pem":
		return nil, "", fmt.Errorf("Could not load PEM-encoded certificate: %w", err)
	}
	return nil, "", errors.New("Could not load the certificate: it is not in PEM, DER, PKCS #7 or PKCS #12")
}

func (m material) certificate() (*x509.Certificate, error) {
	chain, _, err := m.chain("")
	if err != nil {
		return nil, err
	}
	return chain[0], nil
}

// encoded is what a function made.
type encoded struct {
	data     []byte
	encoding string
}

func checkEncoding(encoding string, valid ...string) error {
	if !slices.Contains(valid, encoding) {
		return fmt.Errorf("Invalid value '%s' for encoding. Valid: %s", encoding, strings.Join(valid, ", "))
	}
	return nil
}

func encodeAs(encoding, kind string, der []byte) (encoded, error) {
	if encoding == "pem" {
		der = toPEM(kind, der)
	}
	return encoded{der, encoding}, checkEncoding(encoding, "der", "pem")
}

type returning struct {
	Raw bool `arg:"raw,keyword" doc:"Return bytes, rather than PEM or base64."`
}

func (r returning) show(e encoded) value.Value {
	switch {
	case r.Raw:
		return value.Bytes(e.data)
	case strings.HasSuffix(e.encoding, "pem"):
		return string(e.data)
	}
	return base64.StdEncoding.EncodeToString(e.data)
}

// delivery says where a function puts what it made.
type delivery struct {
	Path string `arg:"path,keyword" doc:"A file to write it to, which only its owner can read."`
	Text bool   `arg:"text,keyword" doc:"Has no effect: without a path, it is returned."`
	returning
}

func (d delivery) deliver(ctx context.Context, env *function.Env, title string, e encoded) (value.Value, error) {
	if d.Path == "" {
		return d.show(e), nil
	}
	if e.encoding == "pem" {
		title = "PEM"
	}
	return title + " written to " + d.Path, writePrivately(ctx, env, d.Path, e.data)
}

// writePrivately leaves an existing file its mode.
func writePrivately(ctx context.Context, env *function.Env, path string, data []byte) error {
	private := env.Derive()
	private.Proc.Umask = new(localfs.PrivateUmask)
	return localfs.Rewrite(ctx, private, path, string(data))
}

// pemEntry never quotes the text in an error, since it may be a key.
func (m material) pemEntry(kind string) ([]byte, error) {
	data, err := m.bytes()
	if need.Of(err) != nil || m.path() != "" && err != nil {
		return nil, err
	}
	for _, block := range pemBlocks(data) {
		if kind == "" || block.Type == kind {
			return pem.EncodeToMemory(block), nil
		}
	}
	if kind != "" {
		return nil, errors.New("PEM does not contain a single entry of type " + kind)
	}
	return nil, errors.New("PEM text not valid")
}

type pemText struct {
	Text material `arg:"text,required" doc:"PEM, or a file of it."`
}

type pemKind struct {
	Kind string `arg:"pem_type" doc:"The type of the entry, such as CERTIFICATE; the default is the first."`
}

func getPEMEntry(_ context.Context, _ *function.Env, a struct {
	pemText
	pemKind
}) (string, error) {
	entry, err := a.Text.pemEntry(a.Kind)
	return string(entry), err
}

type glob struct {
	Pattern string `arg:"glob_path,required" doc:"A glob of files."`
}

// each describes the files that can be read so, and passes over the others.
func (g glob) each(describe func(material) (value.Value, error)) (*value.Dict, error) {
	paths, err := filepath.Glob(g.Pattern)
	all := value.NewDict()
	for _, path := range paths {
		if description, err := describe(material{path}); err == nil {
			all.Set(path, description)
		}
	}
	return all, err
}

func getPEMEntries(_ context.Context, _ *function.Env, g glob) (*value.Dict, error) {
	return g.each(func(m material) (value.Value, error) {
		entry, err := m.pemEntry("")
		return string(entry), err
	})
}

func writePEM(ctx context.Context, env *function.Env, a struct {
	pemText
	Path      string `arg:"path,required" doc:"The file."`
	Overwrite bool   `arg:"overwrite" default:"true" doc:"If False, a certificate leaves the file its key."`
	pemKind
}) (string, error) {
	entry, err := a.Text.pemEntry(a.Kind)
	if err != nil {
		return "", err
	}
	if !a.Overwrite && a.Kind == "CERTIFICATE" {
		present, err := os.ReadFile(a.Path)
		if err != nil && !localfs.Absent(err) {
			return "", err
		}
		for _, block := range pemBlocks(present) {
			if strings.HasSuffix(block.Type, "PRIVATE KEY") {
				entry = append(pem.EncodeToMemory(block), entry...)
			} else if block.Type == "DH PARAMETERS" {
				entry = append(entry, pem.EncodeToMemory(block)...)
			}
		}
	}
	return "PEM written to " + a.Path, writePrivately(ctx, env, a.Path, entry)
}
