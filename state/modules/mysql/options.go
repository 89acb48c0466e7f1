package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"salt/state/localfs"
	"salt/state/source"
)

// options are those of a my.cnf that apply to a client, with dashes in their names.
type options map[string]string

// deepestInclude is the client library's own limit.
const deepestInclude = 10

func (o options) read(path, group string, depth int) error {
	if depth > deepestInclude {
		return fmt.Errorf("%s is included more than %d deep", path, deepestInclude)
	}
	data, err := os.ReadFile(localfs.ExpandUser(path))
	if err != nil {
		return err
	}
	return o.parse(source.Decode(data), group, func(directive, name string) (err error) {
		paths := []string{name}
		if directive == "!includedir" {
			paths, err = filepath.Glob(filepath.Join(name, "*.cnf"))
		}
		for _, path := range paths {
			// Like the client, it passes over a file that is missing or another user's.
			failure := o.read(path, group, depth+1)
			if failure != nil && !localfs.Absent(failure) && !errors.Is(failure, os.ErrPermission) {
				return failure
			}
		}
		return err
	})
}

func (o options) parse(file, group string, include func(directive, name string) error) error {
	applies := false
	for line := range strings.Lines(file) {
		line = strings.TrimSpace(withoutComment(line))
		words := strings.Fields(line)
		switch {
		case line == "" || line[0] == ';':
		case words[0] == "!include" || words[0] == "!includedir":
			if err := include(words[0], strings.TrimSpace(line[len(words[0]):])); err != nil {
				return err
			}
		case line[0] == '[':
			name, _, _ := strings.Cut(strings.ToLower(line[1:]), "]")
			applies = slices.Contains([]string{"client", "client-server", "client-mariadb", strings.ToLower(group)}, name)
		case applies:
			name, text, _ := strings.Cut(line, "=")
			name = strings.ReplaceAll(strings.TrimSpace(name), "_", "-")
			o[strings.TrimPrefix(name, "loose-")] = optionValue(strings.TrimSpace(text))
		}
	}
	return nil
}

func withoutComment(line string) string {
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '#':
			return line[:i]
		case '"', '\'':
			i += quotedLength(line[i:]) - 1
		}
	}
	return line
}

func optionValue(text string) string {
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		text = text[1 : len(text)-1]
	}
	return strings.NewReplacer(
		`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\b`, "\b", `\s`, " ").Replace(text)
}

// tlsMode is MySQL's ssl-mode, or what the other options imply.
func (o options) tlsMode() string {
	verify, given := o["ssl-verify-server-cert"]
	switch {
	case o["ssl-mode"] != "":
		return strings.ToUpper(o["ssl-mode"])
	case given && !slices.Contains([]string{"0", "off", "false"}, strings.ToLower(verify)):
		return "VERIFY_IDENTITY"
	case o["ssl-ca"] != "" && !given:
		return "VERIFY_CA"
	case o["ssl-cert"] != "":
		return "REQUIRED"
	}
	return "PREFERRED"
}

// secure makes a connection over TCP demand what the options do, so that no password goes to a stranger.
func (o options) secure(target *driver.Config, host string) error {
	mode := o.tlsMode()
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "VERIFY_IDENTITY"}
	switch mode {
	case "DISABLED":
		return nil
	case "PREFERRED":
		target.AllowFallbackToPlaintext = true
	case "VERIFY_CA":
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	case "REQUIRED", "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, not %s", mode)
	}
	if path := o["ssl-ca"]; path != "" {
		pem, err := os.ReadFile(path)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", path))
		}
	}
	if path := o["ssl-cert"]; path != "" {
		pair, err := tls.LoadX509KeyPair(path, cmp.Or(o["ssl-key"], path))
		if err != nil {
			return err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	target.TLS = config
	return nil
}

// verifyChain checks who signed a server's certificate, but not whom it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}
