package certificates

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

func liveFolder() string {
	if runtime.GOOS == "freebsd" {
		return "/usr/local/etc/letsencrypt/live"
	}
	return "/etc/letsencrypt/live"
}

// lineage is certbot's word for a certificate through all of its renewals.
type lineage struct {
	Name string `arg:"name,required" doc:"The certificate's name, which is usually its first domain."`
}

func (l lineage) file(name string) string { return filepath.Join(liveFolder(), l.Name, name+".pem") }

// current returns nil if there is no certificate yet.
func (l lineage) current() (*x509.Certificate, error) {
	c, err := material{l.file("cert")}.certificate()
	if need.Of(err) != nil {
		return nil, nil //nolint:nilerr // there is no certificate yet
	}
	return c, err
}

// window is how many days before its end a certificate is renewed, or that it always is.
type window struct {
	days   int
	always bool
}

// Bind implements bind.Binder.
func (w *window) Bind(v value.Value) error {
	text := strings.ToLower(value.Str(v))
	if w.always = text == "force" || text == "true"; w.always || !value.Truthy(v) {
		return nil
	}
	return bind.Convert(&w.days, v)
}

func (w window) due(c *x509.Certificate) bool { return w.always || !c.NotAfter.After(inDays(w.days)) }

type acmeOrder struct {
	Name     string       `arg:"name,required" doc:"The first domain."`
	Aliases  []string     `arg:"aliases" doc:"Further domains."`
	Email    string       `arg:"email" doc:"The account's address."`
	Webroot  value.Value  `arg:"webroot" doc:"The folder that a running web server serves, or True."`
	Staging  bool         `arg:"test_cert" doc:"Use Let's Encrypt's staging authority."`
	Renew    window       `arg:"renew" doc:"Renew with fewer days left; True or force renews on every run."`
	KeySize  string       `arg:"keysize" doc:"Use an RSA key of this size."`
	Server   string       `arg:"server" doc:"The URL of the authority's directory."`
	Owner    value.Value  `arg:"owner" default:"root" doc:"The owner of the private key."`
	Group    value.Value  `arg:"group" default:"root" doc:"Its group."`
	Mode     localfs.Mode `arg:"mode" default:"\"0640\"" doc:"Its mode."`
	CertName string       `arg:"certname" doc:"The certificate's name; the default is the first domain."`

	Challenges  string      `arg:"preferred_challenges" doc:"Such as http or dns."`
	SNIPort     value.Value `arg:"tls_sni_01_port,unsupported"`
	SNIAddress  value.Value `arg:"tls_sni_01_address,unsupported"`
	Port        string      `arg:"http_01_port" doc:"The port that certbot listens on."`
	Address     string      `arg:"http_01_address" doc:"The address that it listens on."`
	Plugin      string      `arg:"dns_plugin" doc:"A DNS plugin of certbot's, such as cloudflare."`
	Credentials string      `arg:"dns_plugin_credentials" doc:"The plugin's file of credentials."`
	AuthHook    string      `arg:"manual_auth_hook" doc:"A command that meets the challenge."`
	CleanupHook string      `arg:"manual_cleanup_hook" doc:"A command that undoes that."`
}

func (a acmeOrder) lineage() lineage {
	return lineage{cmp.Or(a.CertName, strings.TrimPrefix(a.Name, "*."))}
}

func (a acmeOrder) domains() []string { return append([]string{a.Name}, a.Aliases...) }

func (a acmeOrder) argv(program string, force bool) []string {
	argv := []string{program, "certonly", "--non-interactive", "--agree-tos", "--expand"}
	option := func(name, text string) {
		if text != "" {
			argv = append(argv, "--"+name+"="+text)
		}
	}
	if force {
		argv = append(argv, "--force-renewal")
	}
	if a.Staging {
		argv = append(argv, "--test-cert")
	}
	switch {
	case value.Truthy(a.Webroot):
		path, _ := a.Webroot.(string)
		option("authenticator", "webroot")
		option("webroot-path", path)
	case a.Plugin != "":
		option("authenticator", "dns-"+a.Plugin)
		option("dns-"+a.Plugin+"-credentials", a.Credentials)
	case a.AuthHook != "":
		option("authenticator", "manual")
		option("manual-auth-hook", a.AuthHook)
		option("manual-cleanup-hook", a.CleanupHook)
	default:
		option("authenticator", "standalone")
	}
	if a.KeySize != "" {
		option("key-type", "rsa")
	}
	option("rsa-key-size", a.KeySize)
	option("cert-name", a.lineage().Name)
	option("domains", strings.Join(a.domains(), ","))
	option("server", a.Server)
	option("email", a.Email)
	option("preferred-challenges", a.Challenges)
	option("http-01-port", a.Port)
	option("http-01-address", a.Address)
	return argv
}

// obtain runs certbot, and returns the certificate that is current afterwards.
func (a acmeOrder) obtain(ctx context.Context, env *function.Env, before *x509.Certificate) (*x509.Certificate, error) {
	if a.Staging && a.Server != "" {
		return nil, errors.New("Use either server or test_cert, not both")
	}
	if a.Group == "root" {
		a.Group = 0 // which some systems call wheel
	}
	perms, err := localfs.Owner{User: a.Owner, Group: a.Group}.Resolve(env, a.Mode)
	if err != nil {
		return nil, err
	}
	program := cmp.Or(env.Proc.Which("certbot"), env.Proc.Which("letsencrypt"), env.Proc.Which("/snap/bin/certbot"))
	argv := a.argv(cmp.Or(program, "certbot"), before != nil && a.Renew.due(before))
	_, err = env.Proc.Check(ctx, proc.Command{Argv: argv})
	if exit, ran := errors.AsType[*proc.ExitError](err); ran {
		err = errors.New("Certificate " + a.Name + " renewal failed with:\n" + strings.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return nil, err
	}
	if err := perms.Apply(a.lineage().file("privkey"), true); err != nil {
		return nil, err
	}
	return material{a.lineage().file("cert")}.certificate()
}

func (a acmeOrder) comment(before, after *x509.Certificate) string {
	switch {
	case before == nil:
		return "Certificate " + a.lineage().Name + " obtained"
	case before.Equal(after):
		return "Certificate " + a.lineage().file("cert") + " unchanged"
	}
	return "Certificate " + a.lineage().Name + " renewed"
}

func isoTime(t time.Time) string { return t.Local().Format("2006-01-02T15:04:05") }

func acmeCert(ctx context.Context, env *function.Env, a acmeOrder) (*value.Dict, error) {
	before, err := a.lineage().current()
	if err != nil {
		return nil, err
	}
	after, err := a.obtain(ctx, env, before)
	if err != nil {
		return nil, err
	}
	report := value.NewDict("comment", a.comment(before, after), "not_after", isoTime(after.NotAfter),
		"changes", value.NewDict(), "result", true)
	if after.Equal(before) {
		report.Set("result", nil)
	}
	return report, nil
}

func acmeCerts(context.Context, *function.Env, function.NoArgs) (names []string, err error) {
	entries, err := os.ReadDir(liveFolder())
	if localfs.Absent(err) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func acmeHas(_ context.Context, _ *function.Env, l lineage) (bool, error) {
	return localfs.IsFile(l.file("cert")), nil
}

func briefInfo(c *x509.Certificate) *value.Dict {
	if c == nil {
		return value.NewDict()
	}
	described, _ := info(c, "sha256") // which is a known hash
	described.Set("extensions", value.NewList(described.Dict("extensions").Keys()...))
	return described
}

func acmeInfo(_ context.Context, _ *function.Env, l lineage) (*value.Dict, error) {
	c, err := l.current()
	return briefInfo(c), err
}

type lineageWindow struct {
	lineage
	Window window `arg:"window" doc:"How many days before its end."`
}

func acmeRenewBy(_ context.Context, _ *function.Env, a lineageWindow) (string, error) {
	c, err := material{a.file("cert")}.certificate()
	if err != nil {
		return "", err
	}
	return isoTime(c.NotAfter.AddDate(0, 0, -a.Window.days)), nil
}

func acmeNeedsRenewal(_ context.Context, _ *function.Env, a lineageWindow) (bool, error) {
	c, err := material{a.file("cert")}.certificate()
	return err == nil && a.Window.due(c), err
}

func planACME(_ context.Context, env *function.Env, a acmeOrder) (function.Plan, error) {
	name := a.lineage().Name
	before, err := a.lineage().current()
	if err != nil {
		return function.Plan{}, err
	}
	would := "Certificate " + name + " would have been obtained."
	if before != nil {
		names := alternativeNames(before)
		lacks := func(domain string) bool { return !slices.Contains(names, strings.ToLower(domain)) }
		if !a.Renew.due(before) && !slices.ContainsFunc(a.domains(), lacks) {
			return function.Unchanged("Certificate %s exists and does not need renewal.", name), nil
		}
		would = "Certificate " + name + " would have been renewed."
	}
	planned := value.NewDict("old", "current certificate", "new", "new certificate")
	return function.Pending(would, planned, func(ctx context.Context) (function.Outcome, error) {
		after, err := a.obtain(ctx, env, before)
		if err != nil || after.Equal(before) {
			return function.Done(a.comment(before, after), nil), err
		}
		old, current := briefInfo(before), briefInfo(after)
		for _, key := range old.Keys() {
			if value.Equal(old.Get(key), current.Get(key)) {
				old.Delete(key)
				current.Delete(key)
			}
		}
		changes := value.NewDict("new", current)
		if before != nil {
			changes.Set("old", old)
		}
		return function.Done(a.comment(before, after), changes), nil
	}), nil
}
