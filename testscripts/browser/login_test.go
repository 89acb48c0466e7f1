package browser

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"salt/state/value"
	"salt/testscripts/rig"
)

// serve runs a server until the test ends, and waits for its port.
func serve(t *testing.T, port int, program string, args ...string) {
	server := exec.Command(program, args...)
	server.Env = append(os.Environ(), "HOME="+t.TempDir())
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	rig.Await(t, program+" listens", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && conn.Close() == nil
	})
}

// call posts body as JSON, or with nil gets. token serves both salt-api and Vault.
func call(t *testing.T, url, token string, body value.Value) (status int, answer value.Value) {
	t.Helper()
	text, _ := value.JSON(body, value.JSONStyle{})
	request, _ := http.NewRequest(map[bool]string{true: "GET", false: "POST"}[body == nil], url, strings.NewReader(text))
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Auth-Token": {token}, "X-Vault-Token": {token}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	raw, _ := io.ReadAll(response.Body)
	answer, _ = value.ParseJSON(raw)
	return response.StatusCode, answer
}

func at(v value.Value, path string) string {
	found, _ := value.Traverse(v, path, ":")
	return value.Str(found)
}

func startAPI(t *testing.T, port int, settings ...value.Value) (*rig.Daemon, string) {
	master := rig.NewMaster(t, append(rig.APISettings(t, port, "ada", value.NewList("@runner")), settings...)...).Start()
	return master, master.StartAPI(port)
}

const people = `dn: dc=org
objectClass: domain

dn: ou=Groups,dc=org
objectClass: organizationalUnit

dn: uid=ada,dc=org
objectClass: account
objectClass: simpleSecurityObject
userPassword: lovelace

dn: uid=bob,dc=org
objectClass: account
objectClass: simpleSecurityObject
userPassword: builder

dn: cn=ops,ou=Groups,dc=org
objectClass: posixGroup
gidNumber: 1
memberUid: ada

dn: cn=leads,ou=Groups,dc=org
objectClass: groupOfNames
member: uid=ada,dc=org
`

func startDirectory(t *testing.T) (port int) {
	if _, err := os.Stat("/usr/sbin/slapd"); err != nil {
		t.Skip("needs slapd")
	}
	dir, port := t.TempDir(), rig.FreePort(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	rig.Write(t, in("people.ldif"), people)
	rig.Write(t, in("slapd.conf"), fmt.Sprintf(`include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile %[1]s/cert
TLSCertificateKeyFile %[1]s/key
allow bind_anon_dn
database mdb
suffix dc=org
rootdn cn=admin,dc=org
rootpw admin-password
directory %[1]s
`, dir))
	for _, argv := range [][]string{
		{"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=other",
			"-keyout", in("key"), "-out", in("cert")},
		{"/usr/sbin/slapadd", "-f", in("slapd.conf"), "-l", in("people.ldif")},
	} {
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", argv[0], err, out)
		}
	}
	serve(t, port, "/usr/sbin/slapd", "-d", "0", "-f", in("slapd.conf"), "-h", fmt.Sprint("ldap://127.0.0.1:", port))
	return port
}

func TestLDAP(t *testing.T) {
	port := startDirectory(t)
	direct := []value.Value{"auth.ldap.binddn", "uid={{ username }},dc=org"}
	for name, c := range map[string]struct {
		settings []value.Value
		perms    string
	}{
		"a DN made from the name": {direct, "['@jobs']"},
		"a DN that is searched for": {[]value.Value{
			"auth.ldap.binddn", "cn=admin,dc=org", "auth.ldap.bindpw", "admin-password",
			"auth.ldap.filter", "uid={{ username }}",
		}, "['@jobs']"},
		"groups as in Active Directory": {append(direct,
			"auth.ldap.activedirectory", true, "auth.ldap.accountattributename", "uid",
			"auth.ldap.persontype", "account", "auth.ldap.groupclass", "groupOfNames"), "['@wheel']"},
		"groups as in FreeIPA": {append(direct,
			"auth.ldap.freeipa", true, "auth.ldap.accountattributename", "member", "auth.ldap.group_basedn", "ou=Groups,dc=org",
			"auth.ldap.group_filter", "(member=uid={{ username }},dc=org)"), "['@wheel']"},
		"StartTLS": {append(direct, "auth.ldap.starttls", true,
			"auth.ldap.no_verify", true), "['@jobs']"},
		"StartTLS with a wrong certificate": {append(direct, "auth.ldap.starttls", true), "None"},
	} {
		t.Run(name, func(t *testing.T) {
			master, api := startAPI(t, rig.FreePort(t), append(c.settings,
				"auth.ldap.server", "127.0.0.1", "auth.ldap.port", port, "auth.ldap.basedn", "dc=org",
				"external_auth", value.NewDict("ldap", value.NewDict("ops%", value.NewList("@jobs"),
					"leads%", value.NewList("@wheel"))))...)
			login := func(user, password string) (int, value.Value) {
				return call(t, api+"/login", "", value.NewDict("eauth", "ldap", "username", user, "password", password))
			}
			_, session := login("ada", "lovelace")
			if got := at(session, "return:0:perms"); got != c.perms {
				t.Fatalf("got %s in %s", got, value.Repr(session))
			}
			if strings.Contains(value.Repr(session), "certificate") {
				t.Errorf("a stranger is told of the directory: %s", value.Repr(session))
			}
			status, _ := call(t, api+"/ui/data/me", at(session, "return:0:token"), nil)
			if (status == 200) != (c.perms != "None") {
				t.Errorf("with the token, got %d", status)
			}
			for _, wrong := range [][2]string{{"ada", "wrong"}, {"ada", ""}, {"bob", "builder"},
				{"a*", "lovelace"}, {"ada ", "lovelace"}} {
				if status, _ := login(wrong[0], wrong[1]); status != 401 {
					t.Errorf("%q got %d", wrong, status)
				}
			}
			if shown := value.Str(master.Ask("config.get", "auth.ldap.bindpw")); strings.Contains(shown, "admin-password") {
				t.Error("config.get shows the password")
			}
		})
	}
}

// provider is Vault's OpenID Connect provider, with one user.
type provider struct{ issuer, clientID, clientSecret, userToken string }

func startProvider(t *testing.T, redirect string) (p provider) {
	if _, err := exec.LookPath("vault"); err != nil {
		t.Skip("needs vault")
	}
	port := rig.FreePort(t)
	serve(t, port, "vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root",
		fmt.Sprint("-dev-listen-address=127.0.0.1:", port))
	base := fmt.Sprintf("http://127.0.0.1:%d/v1/", port)
	ask := func(path string, pairs ...value.Value) (answer value.Value) {
		var body value.Value
		if pairs != nil {
			body = value.NewDict(pairs...)
		}
		rig.Await(t, "Vault takes "+path, func() bool {
			var status int
			status, answer = call(t, base+path, "root", body)
			return status < 300
		})
		return answer
	}
	ask("sys/auth/userpass", "type", "userpass")
	ask("auth/userpass/users/ada", "password", rig.Password)
	login := ask("auth/userpass/login/ada", "password", rig.Password)
	entity := at(login, "auth:entity_id")
	ask("identity/entity/id/"+entity, "metadata", value.NewDict("email", "ada@example.com"))
	ask("identity/group", "name", "ops", "member_entity_ids", value.NewList(entity))
	template := `{"email": {{identity.entity.metadata.email}}, "groups": {{identity.entity.groups.names}}}`
	ask("identity/oidc/scope/email", "template", base64.StdEncoding.EncodeToString([]byte(template)))
	ask("identity/oidc/client/salt", "redirect_uris", value.NewList(redirect), "assignments", value.NewList("allow_all"))
	ask("identity/oidc/provider/default", "allowed_client_ids", value.NewList("*"), "scopes_supported", value.NewList("email"))
	client := ask("identity/oidc/client/salt")
	return provider{base + "identity/oidc/provider/default", at(client, "data:client_id"),
		at(client, "data:client_secret"), at(login, "auth:client_token")}
}

func TestOpenIDConnect(t *testing.T) {
	port := rig.FreePort(t)
	callback := fmt.Sprintf("http://127.0.0.1:%d/login/oidc/callback", port)
	p := startProvider(t, callback)
	_, api := startAPI(t, port,
		"auth.oidc.issuer", p.issuer, "auth.oidc.client_id", p.clientID, "auth.oidc.client_secret", p.clientSecret,
		"auth.oidc.redirect_url", callback,
		"external_auth", value.NewDict("oidc", value.NewDict("ops%", value.NewList("@jobs"))))

	visitor := func() func(string) (http.Header, string) {
		jar, _ := cookiejar.New(nil)
		client := http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		}}
		return func(address string) (http.Header, string) {
			response, err := client.Get(address)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return response.Header, string(body)
		}
	}
	// Vault's login page makes this request once its user has logged in.
	approve := func(get func(string) (http.Header, string)) (back string) {
		header, _ := get(api + "/login/oidc")
		sent, _ := url.Parse(header.Get("Location"))
		_, granted := call(t, p.issuer+"/authorize?"+sent.RawQuery, p.userToken, nil)
		return callback + "?" + url.Values{"code": {at(granted, "code")}, "state": {at(granted, "state")}}.Encode()
	}
	ada, other := visitor(), visitor()
	back := approve(ada)
	approve(other)
	if header, _ := other(back); header.Get("Location") != "/ui/?sso=failed" {
		t.Errorf("another browser finished the login: %v", header)
	}
	ada(back)
	if _, me := ada(api + "/ui/data/me"); !strings.Contains(me, `"user": "ada@example.com"`) {
		t.Errorf("after the login, got %s", me)
	}
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	claims := part(fmt.Sprintf(`{"iss": %q, "aud": %q, "exp": 9999999999, "email": "eve@example.com", "groups": ["ops"]}`,
		p.issuer, p.clientID))
	for _, forged := range []string{part(`{"alg": "none"}`) + "." + claims + ".",
		part(`{"alg": "RS256"}`) + "." + claims + "." + part("signed")} {
		if status, _ := call(t, api+"/login", "", value.NewDict("eauth", "oidc", "password", forged)); status != 401 {
			t.Errorf("a forged token got %d", status)
		}
	}
}

func TestTokenStatsAndWebsocket(t *testing.T) {
	master, api := startAPI(t, rig.FreePort(t))
	_, issued := call(t, api+"/token", "", value.NewDict("eauth", "file", "username", "ada", "password", rig.Password))
	token := at(issued, "0:token")
	if _, stats := call(t, api+"/stats", token, nil); at(issued, "0:name") != "ada" ||
		at(stats, "CherryPy Applications:Enabled") != "True" {
		t.Fatalf("got %s and %s", value.Repr(issued), value.Repr(stats))
	}
	for _, route := range []string{"/stats", "/ws", "/ws/0123", "/ui/data/fleet"} {
		if status, _ := call(t, api+route, "", nil); status != 401 {
			t.Errorf("%s gave a stranger %d", route, status)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	elsewhere := http.Header{"Origin": {"https://example.com"}, "Cookie": {"session_id=" + token}}
	//nolint:bodyclose // Dial closes it
	if _, _, err := websocket.Dial(ctx, api+"/ws", &websocket.DialOptions{HTTPHeader: elsewhere}); err == nil {
		t.Error("a page of another site listened with the cookie")
	}
	conn, _, err := websocket.Dial(ctx, api+"/ws/"+token, nil) //nolint:bodyclose // Dial closes it
	if err == nil {
		err = conn.Write(ctx, websocket.MessageText, []byte("websocket client ready"))
	}
	if err != nil {
		t.Fatal(err)
	}
	heard := make(chan string, 1000)
	go func() {
		defer close(heard)
		for _, message, err := conn.Read(ctx); err == nil; _, message, err = conn.Read(ctx) {
			heard <- string(message)
		}
	}()
	rig.Await(t, "an event comes", func() bool {
		master.Ask("event.send", "probe")
		found := false
		for len(heard) > 0 {
			found = strings.HasPrefix(<-heard, `data: {"tag": "probe"`) || found
		}
		return found
	})
	call(t, api+"/logout", token, value.NewDict())
	for range heard { // until the stream ends with its session
	}
	if ctx.Err() != nil {
		t.Error("the stream outlived its session")
	}
}
