package winhost

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // it is how Windows names a certificate
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"salt/state/files"
	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// PKIModule returns the win_pki functions and states.
func PKIModule() function.Module {
	return function.Module{Name: "win_pki", Functions: []function.Function{
		function.Query("get_certs", "Return the certificates of a store, by thumbprint.",
			func(_ context.Context, _ *function.Env, s certStore) (*value.Dict, error) { return s.list() }),
	}, States: []function.State{
		function.DefineState("import_cert", "Have a certificate in a store.", planImport),
		function.DefineState("remove_cert", "Keep a certificate out of a store.", planRemoval),
	}}
}

type certStore struct {
	Context string `arg:"context" default:"LocalMachine" doc:"LocalMachine or CurrentUser."`
	Store   string `arg:"store" default:"My" doc:"The store, such as My or Root."`
}

func (s certStore) String() string { return `Cert:\` + s.Context + `\` + s.Store }

func (s certStore) ofMachine() bool { return strings.EqualFold(s.Context, "LocalMachine") }

func (s certStore) with(flags uint32, use func(windows.Handle) error) error {
	switch {
	case s.ofMachine():
		flags |= windows.CERT_SYSTEM_STORE_LOCAL_MACHINE
	case strings.EqualFold(s.Context, "CurrentUser"):
		flags |= windows.CERT_SYSTEM_STORE_CURRENT_USER
	default:
		return fmt.Errorf("context must be LocalMachine or CurrentUser, not '%s'", s.Context)
	}
	if !strings.EqualFold(s.Store, "My") { // which a new account has yet to get; any other may be misspelt
		flags |= windows.CERT_STORE_OPEN_EXISTING_FLAG
	}
	name, err := windows.UTF16PtrFromString(s.Store)
	if err != nil {
		return err
	}
	store, err := windows.CertOpenStore(windows.CERT_STORE_PROV_SYSTEM, 0, 0, flags, uintptr(unsafe.Pointer(name)))
	runtime.KeepAlive(name)
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	defer windows.CertCloseStore(store, 0) //nolint:errcheck // it fails only if asked to check
	return use(store)
}

// certificates walks a store. A certificate is valid only during its turn.
func certificates(store windows.Handle, visit func(*windows.CertContext) error) (err error) {
	for c, _ := windows.CertEnumCertificatesInStore(store, nil); c != nil; c, _ = windows.CertEnumCertificatesInStore(store, c) {
		err = errors.Join(err, visit(c))
	}
	return err
}

func encoded(c *windows.CertContext) []byte {
	return slices.Clone(unsafe.Slice(c.EncodedCert, c.Length))
}

func thumbprint(c *windows.CertContext) string { return fmt.Sprintf("%X", sha1.Sum(encoded(c))) } //nolint:gosec // as above

func (s certStore) list() (*value.Dict, error) {
	all := value.NewDict()
	return all, s.with(windows.CERT_STORE_READONLY_FLAG, func(store windows.Handle) error {
		return certificates(store, func(c *windows.CertContext) error {
			details := value.NewDict()
			if parsed, err := x509.ParseCertificate(encoded(c)); err == nil {
				details = value.NewDict("subject", parsed.Subject.String(), "dnsnames", value.Strings(parsed.DNSNames),
					"serialnumber", fmt.Sprintf("%X", parsed.SerialNumber), "version", parsed.Version)
			}
			all.Set(thumbprint(c), details)
			return nil
		})
	})
}

type importArgs struct {
	Name   string `arg:"name,required" doc:"The file's URL or path."`
	Format string `arg:"cert_format" default:"cer" doc:"cer, in DER or PEM, or pfx."`
	certStore
	Exportable bool   `arg:"exportable" default:"true" doc:"Let a pfx's key be exported."`
	Password   string `arg:"password" doc:"A pfx's password."`
	Saltenv    string `arg:"saltenv" doc:"The saltenv of the URL."`
}

// each visits the file's certificates. Only with keep does a pfx's key reach the disk.
func (a importArgs) each(data []byte, keep bool, visit func(*windows.CertContext) error) error {
	if block, _ := pem.Decode(data); block != nil {
		data = block.Bytes
	}
	if len(data) == 0 || a.Format != "cer" && a.Format != "pfx" {
		return errors.New("the file must hold a certificate, and cert_format be cer or pfx")
	}
	if a.Format == "cer" {
		c, err := windows.CertCreateCertificateContext(windows.X509_ASN_ENCODING, &data[0], uint32(len(data)))
		if err != nil {
			return err
		}
		defer windows.CertFreeCertificateContext(c) //nolint:errcheck // it always succeeds
		return visit(c)
	}
	flags := uint32(windows.PKCS12_NO_PERSIST_KEY)
	if keep {
		flags = map[bool]uint32{true: windows.CRYPT_MACHINE_KEYSET, false: windows.CRYPT_USER_KEYSET}[a.ofMachine()]
	}
	if a.Exportable {
		flags |= windows.CRYPT_EXPORTABLE
	}
	password, err := windows.UTF16PtrFromString(a.Password)
	if err != nil {
		return err
	}
	bundle, err := windows.PFXImportCertStore(&windows.CryptDataBlob{Size: uint32(len(data)), Data: &data[0]}, password, flags)
	if err != nil {
		return err
	}
	defer windows.CertCloseStore(bundle, 0) //nolint:errcheck // it fails only if asked to check
	return certificates(bundle, visit)
}

func planImport(ctx context.Context, env *function.Env, a importArgs) (function.Plan, error) {
	location, err := files.Locate(a.Name, env.SaltenvOr(a.Saltenv))
	if err != nil {
		return function.Plan{}, err
	}
	data, unread := env.Files.FetchAll(ctx, location, files.Download{Opts: env.Opts})
	have, err := a.list()
	if err = cmp.Or(unread, err); err != nil {
		return function.Plan{}, err
	}
	var all []string
	if err := a.each(data, false, func(c *windows.CertContext) error {
		all = append(all, thumbprint(c))
		return nil
	}); err != nil {
		return function.Plan{}, fmt.Errorf("cannot read %s: %w", location, err)
	}
	lacking := strings.Join(slices.DeleteFunc(slices.Clone(all), func(print string) bool { return have.Has(print) }), ", ")
	if lacking == "" {
		return function.Unchanged("Certificate '%s' already contained in store: %s", strings.Join(all, ", "), a.certStore), nil
	}
	subject, into, changes := "Certificate '"+lacking+"' ", "imported into store: "+a.String(),
		value.NewDict("old", nil, "new", lacking)
	return ensure.Change{
		Would: subject + "will be " + into, Planned: changes, Done: subject + into, Changes: changes,
		Failed: subject + "unable to be " + into,
	}.By(func(context.Context) error {
		return a.with(0, func(store windows.Handle) error {
			return a.each(data, true, func(c *windows.CertContext) error {
				return windows.CertAddCertificateContextToStore(store, c, windows.CERT_STORE_ADD_REPLACE_EXISTING, nil)
			})
		})
	}), nil
}

func planRemoval(_ context.Context, _ *function.Env, a struct {
	label
	Thumbprint string `arg:"thumbprint,required" doc:"The certificate's SHA-1 thumbprint."`
	certStore
}) (function.Plan, error) {
	wanted := strings.ToUpper(strings.ReplaceAll(a.Thumbprint, " ", ""))
	if have, err := a.list(); !have.Has(wanted) {
		return function.Unchanged("Certificate '%s' already removed from store: %s", wanted, a.certStore), err
	}
	subject, from, changes := "Certificate '"+wanted+"' ", "removed from store: "+a.String(),
		value.NewDict("old", wanted, "new", nil)
	return ensure.Change{
		Would: subject + "will be " + from, Planned: changes, Done: subject + from, Changes: changes,
		Failed: subject + "unable to be " + from,
	}.By(func(context.Context) error {
		return a.with(0, func(store windows.Handle) error {
			return certificates(store, func(c *windows.CertContext) error {
				if thumbprint(c) != wanted {
					return nil
				}
				return windows.CertDeleteCertificateFromStore(windows.CertDuplicateCertificateContext(c))
			})
		})
	}), nil
}
