package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"salt/state/bind"
	"salt/state/value"
)

// directoryPatience bounds one login's talk with a directory or an identity provider.
const directoryPatience = 20 * time.Second

// directory is the settings of the "ldap" backend.
type directory struct {
	URI      string `arg:"auth.ldap.uri"`
	Server   string `arg:"auth.ldap.server" default:"localhost"`
	Port     string `arg:"auth.ldap.port"`
	TLS      bool   `arg:"auth.ldap.tls"`
	StartTLS bool   `arg:"auth.ldap.starttls"`
	NoVerify bool   `arg:"auth.ldap.no_verify"`

	Base         string `arg:"auth.ldap.basedn"`
	Scope        int    `arg:"auth.ldap.scope" default:"2"`
	BindDN       string `arg:"auth.ldap.binddn"`
	BindPassword string `arg:"auth.ldap.bindpw"`
	Filter       string `arg:"auth.ldap.filter"`
	Anonymous    bool   `arg:"auth.ldap.anonymous"`
	// In Salt this lets anyone in under a member's name, with any password.
	MembershipOnly bool `arg:"auth.ldap.auth_by_group_membership_only,unsupported"`

	GroupUnit       value.Value `arg:"auth.ldap.groupou" default:"Groups"`
	GroupClass      string      `arg:"auth.ldap.groupclass" default:"posixGroup"`
	MemberAttribute string      `arg:"auth.ldap.accountattributename" default:"memberUid"`
	GroupAttribute  string      `arg:"auth.ldap.groupattribute" default:"memberOf"`
	PersonType      string      `arg:"auth.ldap.persontype" default:"person"`
	ActiveDirectory bool        `arg:"auth.ldap.activedirectory"`
	FreeIPA         bool        `arg:"auth.ldap.freeipa"`
	GroupBase       string      `arg:"auth.ldap.group_basedn"`
	GroupFilter     string      `arg:"auth.ldap.group_filter"`
}

const usernameField = `\{\{\s*username\s*\}\}`

func withUsername(template, name string) string {
	return regexp.MustCompile(usernameField).ReplaceAllLiteralString(template, name)
}

func (a *Authoriser) directory() (d directory, err error) {
	if err := bind.Settings(&d, a.opts); err != nil {
		return d, err
	}
	personal := func(template string) bool { return withUsername(template, "") != template }
	switch {
	case d.TLS && d.StartTLS:
		return d, errors.New("set only one of auth.ldap.tls and auth.ldap.starttls")
	case strings.Contains(withUsername(d.BindDN+d.Filter+d.GroupFilter, ""), "{{"):
		return d, errors.New("the only template that auth.ldap settings may hold is {{ username }}")
	case d.searches() && !personal(d.Filter):
		return d, errors.New("auth.ldap.filter must hold {{ username }}, as in uid={{ username }}")
	case !d.searches() && !personal(d.BindDN):
		return d, errors.New("auth.ldap.binddn must hold {{ username }}, or come with auth.ldap.bindpw and auth.ldap.filter")
	case d.FreeIPA && (d.GroupBase == "" || d.GroupFilter == ""):
		return d, errors.New("auth.ldap.freeipa needs auth.ldap.group_basedn and auth.ldap.group_filter")
	}
	for _, granted := range a.External.Dict("ldap").All() {
		if strings.Contains(value.Repr(granted), "'ldap(") {
			return d, errors.New("targets of the form ldap(…) are not supported; use a compound target")
		}
	}
	return d, nil
}

// searches reports whether a user's DN is looked up, rather than made from the name.
func (d directory) searches() bool { return d.BindPassword != "" || d.Anonymous && d.BindDN == "" }

func (d directory) dial() (*ldap.Conn, error) {
	address := "ldap://" + net.JoinHostPort(d.Server, cmp.Or(d.Port, "389"))
	if d.TLS {
		address = "ldaps://" + net.JoinHostPort(d.Server, cmp.Or(d.Port, "636"))
	}
	server, err := url.Parse(cmp.Or(d.URI, address))
	if err != nil {
		return nil, err
	}
	secure := &tls.Config{ServerName: server.Hostname(), InsecureSkipVerify: d.NoVerify, MinVersion: tls.VersionTLS12}
	conn, err := ldap.DialURL(server.String(), ldap.DialWithTLSConfig(secure),
		ldap.DialWithDialer(&net.Dialer{Timeout: directoryPatience}))
	if err != nil {
		return nil, err
	}
	conn.SetTimeout(directoryPatience)
	if d.StartTLS {
		if err := conn.StartTLS(secure); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// check binds as the user, and with wantGroups also finds theirs. The password is not empty, which would bind as nobody.
func (d directory) check(ctx context.Context, name, password string, wantGroups bool) (groups []string, right bool, err error) {
	// A directory ignores spaces around a name, which would make it another one for the rules alone.
	if strings.Join(strings.Fields(name), " ") != name {
		return nil, false, nil
	}
	conn, err := d.dial()
	if err != nil {
		return nil, false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	dn, err := d.find(conn, name)
	if dn == "" {
		return nil, false, err
	}
	err = conn.Bind(dn, password)
	if ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInvalidDNSyntax) {
		return nil, false, nil
	} else if err != nil || !wantGroups {
		return nil, err == nil, err
	}
	if err := d.bindForSearch(conn); err != nil {
		return nil, false, err
	}
	groups, err = d.groups(conn, name, dn)
	return groups, err == nil, err
}

func (d directory) bindForSearch(conn *ldap.Conn) error {
	if d.BindPassword == "" {
		return nil
	}
	if err := conn.Bind(d.BindDN, d.BindPassword); err != nil {
		return fmt.Errorf("as auth.ldap.binddn: %w", err)
	}
	return nil
}

// find returns "" unless the name is exactly one entry's.
func (d directory) find(conn *ldap.Conn, name string) (string, error) {
	if !d.searches() {
		return withUsername(d.BindDN, ldap.EscapeDN(name)), nil
	}
	if err := d.bindForSearch(conn); err != nil {
		return "", err
	}
	found, err := search(conn, d.Base, d.Scope, withUsername(d.Filter, ldap.EscapeFilter(name)), "1.1")
	if len(found) != 1 {
		return "", err
	}
	return found[0].DN, nil
}

func search(conn *ldap.Conn, base string, scope int, filter string, attributes ...string) ([]*ldap.Entry, error) {
	if !strings.HasPrefix(filter, "(") {
		filter = "(" + filter + ")"
	}
	result, err := conn.Search(&ldap.SearchRequest{BaseDN: base, Scope: scope, Filter: filter, Attributes: attributes})
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return result.Entries, nil
}

func (d directory) groups(conn *ldap.Conn, name, dn string) (groups []string, err error) {
	both := func(attribute, text, class string) string {
		return fmt.Sprintf("(&(%s=%s)(objectClass=%s))", attribute, ldap.EscapeFilter(text), class)
	}
	base, filter := d.Base, both(d.MemberAttribute, name, d.GroupClass)
	switch {
	case d.ActiveDirectory:
		// The name that it was bound by may be user@domain.
		people, err := search(conn, d.Base, ldap.ScopeWholeSubtree, both(d.MemberAttribute, name, d.PersonType), "1.1")
		if len(people) != 1 {
			return nil, err
		}
		filter = both("member", people[0].DN, d.GroupClass)
	case d.FreeIPA:
		base, filter = d.GroupBase, withUsername(d.GroupFilter, ldap.EscapeFilter(name))
	default:
		if value.Truthy(d.GroupUnit) {
			base = "ou=" + value.Str(d.GroupUnit) + "," + base
		}
		if slices.Contains([]string{"member", "uniquemember"}, strings.ToLower(d.MemberAttribute)) {
			filter = both(d.MemberAttribute, dn, d.GroupClass)
		}
	}
	found, err := search(conn, base, ldap.ScopeWholeSubtree, filter, "cn", d.MemberAttribute, d.GroupAttribute)
	isUser := func(text string) bool { return strings.EqualFold(firstName(text), name) }
	for _, entry := range found {
		linked := entry.GetEqualFoldAttributeValues(d.GroupAttribute)
		switch {
		case d.FreeIPA:
			if slices.ContainsFunc(slices.Concat(linked, entry.GetEqualFoldAttributeValues(d.MemberAttribute)), isUser) {
				groups = append(groups, firstName(entry.DN))
			}
		case !d.ActiveDirectory && isUser(entry.DN) && len(linked) > 0: // the user's own entry, which lists the groups
			for _, group := range linked {
				groups = append(groups, firstName(group))
			}
		default:
			groups = append(groups, entry.GetEqualFoldAttributeValue("cn"))
		}
	}
	return groups, err
}

// firstName returns the value with which a DN begins, or the text itself if it is no DN.
func firstName(text string) string {
	if dn, err := ldap.ParseDN(text); err == nil && len(dn.RDNs) > 0 {
		return dn.RDNs[0].Attributes[0].Value
	}
	return text
}
