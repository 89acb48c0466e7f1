package certificates

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	hashes "salt/state/digest"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/modules/config"
	"salt/state/value"
)

type basePath struct {
	Base string `arg:"cacert_path" doc:"The base folder; the default is ca.cert_base_path, or /etc/pki."`
}

func certBasePath(ctx context.Context, env *function.Env, a basePath) (string, error) {
	settings, err := config.Options[struct {
		Base string `arg:"ca.cert_base_path" default:"/etc/pki"`
	}](ctx, env)
	return cmp.Or(a.Base, settings.Base), err
}

func createSelfSigned(ctx context.Context, env *function.Env, a struct {
	Folder string `arg:"tls_dir" default:"tls" doc:"The files go to TLS_DIR/certs under cacert_path."`
	Bits   int    `arg:"bits" default:"2048" doc:"The size of the RSA key."`
	Days   int    `arg:"days" default:"365" doc:"How long the certificate lasts."`
	CN     string `arg:"CN" default:"localhost" doc:"The common name."`
	C      string `arg:"C" default:"US" doc:"The country."`
	ST     string `arg:"ST" default:"Utah" doc:"The state."`
	L      string `arg:"L" default:"Salt Lake City" doc:"The town."`
	O      string `arg:"O" default:"SaltStack" doc:"The organisation."`
	OU     string `arg:"OU" doc:"Its unit."`
	Mail   string `arg:"emailAddress" doc:"An email address."`
	basePath
	Filename string `arg:"cert_filename" doc:"The files' name; the default is CN."`
	Digest   string `arg:"digest" default:"sha256" doc:"The digest to sign with."`
	Replace  bool   `arg:"replace" doc:"Replace an existing certificate and its key."`
}) (string, error) {
	base, err := certBasePath(ctx, env, a.basePath)
	if err != nil {
		return "", err
	}
	name := cmp.Or(a.Filename, a.CN)
	stem := filepath.Join(base, a.Folder, "certs", name)
	if !a.Replace && localfs.Exists(stem+".crt") {
		return `Certificate "` + name + `" already exists`, nil
	}
	key, err := rsa.GenerateKey(rand.Reader, a.Bits)
	if err != nil {
		return "", err
	}
	stored, err := keySpec{Encoding: "pem"}.encode(key)
	if err != nil {
		return "", err
	}
	var o order
	o.subject = subject{C: a.C, ST: a.ST, L: a.L, O: a.O, OU: a.OU, CN: a.CN, Mail: a.Mail}
	o.SigningKey, o.DaysValid, o.Digest = inline(stored.data), &a.Days, a.Digest
	certificate, err := o.sign()
	if err != nil {
		return "", err
	}
	if err := localfs.MakeDirs(env, filepath.Dir(stem), localfs.Perms{}); err != nil {
		return "", err
	}
	if err := writePrivately(ctx, env, stem+".key", stored.data); err != nil {
		return "", err
	}
	err = localfs.Rewrite(ctx, env, stem+".crt", string(toPEM("CERTIFICATE", certificate.Raw)))
	return `Created Private Key: "` + stem + `.key" Created Certificate: "` + stem + `.crt"`, err
}

func opensslName(der []byte) *value.Dict {
	parts := asn.NameParts(der)
	if address, found := parts.Delete("MAIL"); found {
		parts.Set("emailAddress", address)
	}
	return parts
}

// extensionText writes a described extension on one line.
func extensionText(name string, described *value.Dict) string {
	var words []string
	for key, v := range described.All() {
		switch {
		case key == "ca":
			words = append(words, "CA:"+strings.ToUpper(value.Str(v)))
		case key == "critical" || v == nil || v == false:
		case key == "value":
			words = append(words, value.Texts(value.Listify(v))...)
		case name == "keyUsage":
			words = append(words, value.Str(key))
		default:
			words = append(words, value.Str(key)+":"+value.Str(v))
		}
	}
	return strings.NewReplacer("IP:", "IP Address:", "mail:", "email:").Replace(strings.Join(words, ", "))
}

func info(c *x509.Certificate, algorithm string) (*value.Dict, error) {
	sum, err := hashes.Hex(algorithm, string(c.Raw))
	if err != nil {
		return nil, err
	}
	fingerprint, _ := asn.Unhex(sum)
	extensions := asn.Describe(c.Extensions)
	for _, name := range extensions.Keys() {
		extensions.Set(name, extensionText(value.Str(name), extensions.Dict(name)))
	}
	described := value.NewDict("fingerprint", asn.Hex(fingerprint),
		"subject", opensslName(c.RawSubject), "issuer", opensslName(c.RawIssuer),
		"serial_number", value.Integer(c.SerialNumber),
		"not_before", int(c.NotBefore.Unix()), "not_after", int(c.NotAfter.Unix()), "extensions", extensions)
	if extensions.Has("subjectAltName") {
		described.Set("subject_alt_names", value.Strings(alternativeNames(c)))
	}
	described.Set("signature_algorithm", schemeOf(c.SignatureAlgorithm).name)
	return described, nil
}

func alternativeNames(c *x509.Certificate) []string {
	names := append([]string(nil), c.DNSNames...)
	for _, address := range c.IPAddresses {
		names = append(names, address.String())
	}
	return names
}

func certInfo(_ context.Context, _ *function.Env, a struct {
	Certificate material `arg:"cert,required" doc:"The certificate, or its file."`
	Digest      string   `arg:"digest" default:"sha256" doc:"The fingerprint's hash."`
}) (*value.Dict, error) {
	c, err := a.Certificate.certificate()
	if err != nil {
		return nil, err
	}
	return info(c, a.Digest)
}

// timedelta writes a span as Python does.
func timedelta(span time.Duration) string {
	seconds := int(span.Seconds())
	clock := fmt.Sprintf("%d:%02d:%02d", seconds/3600%24, seconds/60%60, seconds%60)
	switch days := seconds / 86400; days {
	case 0:
		return clock
	case 1:
		return "1 day, " + clock
	default:
		return fmt.Sprintf("%d days, %s", days, clock)
	}
}

func planValid(_ context.Context, _ *function.Env, a struct {
	Certificate material `arg:"name,required" doc:"The certificate's file."`
	Weeks       int      `arg:"weeks" doc:"How many weeks it must still last."`
	Days        int      `arg:"days" doc:"And days."`
	Hours       int      `arg:"hours" doc:"And hours."`
	Minutes     int      `arg:"minutes" doc:"And minutes."`
	Seconds     int      `arg:"seconds" doc:"And seconds."`
}) (function.Plan, error) {
	c, err := a.Certificate.certificate()
	if err != nil {
		return function.Plan{}, err
	}
	needed := time.Duration((((a.Weeks*7+a.Days)*24+a.Hours)*60+a.Minutes)*60+a.Seconds) * time.Second
	switch left := time.Until(c.NotAfter); {
	case time.Now().Before(c.NotBefore):
		return function.Refused("Certificate is not yet valid"), nil
	case left < 0:
		return function.Refused("Certificate is expired"), nil
	case left < needed:
		const comment = "Certificate will expire in %s, which is less than %s"
		return function.Refused(comment, timedelta(left), timedelta(needed)), nil
	default:
		return function.Unchanged("Certificate is valid for %s", timedelta(left)), nil
	}
}
