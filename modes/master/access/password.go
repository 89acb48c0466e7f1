package access

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"salt/modes/internal/openid"
	"salt/state/account"
	"salt/state/bind"
	"salt/state/files"
	"salt/state/proc"
	"salt/state/source"
	"salt/transport/wire"
)

// passwordFile is the settings of the "file" backend.
type passwordFile struct {
	Path          string `arg:"^filename,required"`
	Type          string `arg:"^filetype" default:"text"`
	Hash          string `arg:"^hashtype" default:"plaintext"`
	Separator     string `arg:"^field_separator" default:":"`
	UserField     int    `arg:"^username_field" default:"1"`
	PasswordField int    `arg:"^password_field" default:"2"`
}

// checkBackends refuses at start-up what would otherwise only fail every login.
func (a *Authoriser) checkBackends() error {
	for name := range a.External.All() {
		var err error
		switch name {
		case "pam", "sharedsecret":
		case "file":
			_, err = a.passwordFile()
		case "ldap":
			_, err = a.directory()
		case openid.Backend:
			a.openID, err = openid.New(a.opts)
		default:
			err = errors.New("it is not supported; use file, sharedsecret, pam, ldap or oidc")
		}
		if err != nil {
			return fmt.Errorf("external_auth backend '%s': %w", name, err)
		}
	}
	return nil
}

func (a *Authoriser) passwordFile() (f passwordFile, err error) {
	if err := bind.Settings(&f, a.External.Dict("file")); err != nil {
		return f, err
	}
	if f.Type != "text" && f.Type != "htpasswd" || min(f.UserField, f.PasswordField) < 1 {
		return f, errors.New("^filetype must be text or htpasswd, and fields are counted from 1")
	}
	if f.Hash != "plaintext" {
		_, err = files.NewHash(f.Hash)
	}
	return f, err
}

func (a *Authoriser) checkPassword(ctx context.Context, c wire.Credentials) (bool, error) {
	if !a.External.Has(c.Eauth) || c.Username == "" || c.Password == "" {
		return false, nil
	}
	switch c.Eauth {
	case "sharedsecret":
		return same(c.Password, a.opts.Text("sharedsecret")), nil
	case "pam":
		return systemPassword(ctx, c)
	}
	f, err := a.passwordFile()
	if err != nil {
		return false, err
	}
	return f.check(c)
}

// same takes as long whatever the texts, and however long they are.
func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func (f passwordFile) check(c wire.Credentials) (bool, error) {
	text, err := os.ReadFile(f.Path)
	if err != nil {
		return false, errors.New("the master cannot read the password file of external_auth")
	}
	for line := range strings.Lines(source.Decode(text)) {
		fields := strings.Split(strings.TrimSpace(line), f.Separator)
		if len(fields) < max(f.UserField, f.PasswordField) || fields[f.UserField-1] != c.Username {
			continue
		}
		stored, given := fields[f.PasswordField-1], c.Password
		if f.Type == "htpasswd" {
			return htpasswd(stored, given), nil
		}
		if f.Hash != "plaintext" {
			given, err = files.Hash(strings.NewReader(given), f.Hash)
		}
		return err == nil && same(stored, given), err
	}
	return false, nil
}

// htpasswd knows the three schemes that Apache's tool writes on every system.
func htpasswd(stored, password string) bool {
	if salted, ok := strings.CutPrefix(stored, "$apr1$"); ok {
		salt, sum, _ := strings.Cut(salted, "$")
		return same(sum, apacheMD5(password, salt))
	}
	if sum, ok := strings.CutPrefix(stored, "{SHA}"); ok {
		given := sha1.Sum([]byte(password))
		return same(sum, base64.StdEncoding.EncodeToString(given[:]))
	}
	return bcrypt.CompareHashAndPassword([]byte(stored), []byte(password)) == nil
}

// apacheMD5 is the MD5-crypt scheme under Apache's prefix.
func apacheMD5(password, salt string) string {
	sum := md5.Sum([]byte(password + salt + password))
	seed := []byte(password + "$apr1$" + salt)
	for i := range len(password) {
		seed = append(seed, sum[i%len(sum)])
	}
	for bits := len(password); bits > 0; bits >>= 1 {
		seed = append(seed, password[0]*byte(1-bits&1))
	}
	sum = md5.Sum(seed)
	for round := range 1000 {
		parts := []string{string(sum[:]), strings.Repeat(salt, min(round%3, 1)) + strings.Repeat(password, min(round%7, 1)), password}
		if round%2 == 1 {
			slices.Reverse(parts)
		}
		sum = md5.Sum([]byte(strings.Join(parts, "")))
	}
	const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var text []byte
	for _, group := range [][]int{{0, 6, 12}, {1, 7, 13}, {2, 8, 14}, {3, 9, 15}, {4, 10, 5}, {11}} {
		bits := 0
		for _, i := range group {
			bits = bits<<8 | int(sum[i])
		}
		for range len(group) + 1 {
			text, bits = append(text, alphabet[bits&63]), bits>>6
		}
	}
	return string(text)
}

// systemPassword asks pam_unix's helper, since PAM itself needs cgo. So only local accounts
// can log in, and a master that is not root can check only its own user's password.
func systemPassword(ctx context.Context, c wire.Credentials) (bool, error) {
	user, err := account.LookupUser(c.Username)
	if err != nil || user.Name != c.Username || strings.ContainsRune(c.Password, 0) {
		return false, nil //nolint:nilerr // an unknown user is a wrong password
	}
	for _, question := range []string{"nonull", "chkexpiry"} {
		result, err := proc.Context{}.Run(ctx, proc.Command{
			Argv: []string{"unix_chkpwd", c.Username, question}, Stdin: strings.NewReader(c.Password + "\x00"), Timeout: 30 * time.Second,
		})
		if err != nil || result.Exit != 0 {
			return false, err
		}
	}
	return true, nil
}
