// Package access is the one authoriser. Local users, salt-api's users, peers and
// the master's own automation all become a Principal, which may do nothing that
// a rule does not allow. A refusal names who asked, and for what.
package access

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"salt/modes/internal/openid"
	"salt/modes/invoke"
	"salt/modes/master/storage"
	"salt/state/account"
	"salt/state/bind"
	"salt/state/regex"
	"salt/state/value"
	"salt/transport/wire"
)

// Authoriser knows the config's access rules. It is safe for concurrent use.
type Authoriser struct {
	settings
	opts   *value.Dict
	tokens storage.Records
	filter Filter
	brake  brake
	openID *openid.Provider
}

type settings struct {
	Publishers *value.Dict `arg:"publisher_acl"`
	Blacklist  struct {
		Users   []string `arg:"users"`
		Modules []string `arg:"modules"`
	} `arg:"publisher_acl_blacklist"`
	SudoACL      bool        `arg:"sudo_acl"`
	Peers        *value.Dict `arg:"peer"`
	PeerRunners  *value.Dict `arg:"peer_run"`
	External     *value.Dict `arg:"external_auth"`
	TokenSeconds float64     `arg:"token_expire"`
}

// Filter returns those of candidates that a target matches.
type Filter func(ctx context.Context, target wire.Target, candidates []wire.MinionID) ([]wire.MinionID, error)

// New reads the rules in opts.
func New(opts *value.Dict, tokens storage.Records, filter Filter) (*Authoriser, error) {
	a := &Authoriser{opts: opts, tokens: tokens, filter: filter}
	if err := bind.Settings(&a.settings, opts); err != nil {
		return nil, fmt.Errorf("in the config: %w", err)
	}
	return a, a.checkBackends()
}

// Principal is whoever asks.
type Principal struct {
	// Name is what jobs and the log record.
	Name string
	// Address is where a user of salt-api called from, as salt-api tells it.
	Address string

	via        string
	login      string // the name that the blacklist knows
	admin      bool
	external   bool
	peer       bool
	rules      []value.Value
	runners    []value.Value // a peer's, which peer_run gives as bare patterns
	authoriser *Authoriser
}

// Master is the master's own automation, acting under a name.
func (a *Authoriser) Master(name string) Principal {
	return Principal{Name: name, via: "master", login: name, admin: true, authoriser: a}
}

// Local is the user at the other end of the socket, or the one whose credentials they give.
func (a *Authoriser) Local(ctx context.Context, uid int, requester wire.Requester) (Principal, error) {
	if requester.Credentials != nil {
		session, err := a.authenticate(ctx, *requester.Credentials)
		p := Principal{Name: session.User, via: session.Eauth, login: session.User, external: true, authoriser: a}
		p.rules, p.Address = value.Listify(session.Perms.Value()), AddressOf(uid, requester.Credentials)
		return p, err
	}
	p := a.Master(account.UserName(uid))
	p.via, p.admin = "local", uid == 0 || uid == os.Geteuid()
	if p.admin && requester.SudoUser != "" {
		p.Name = "sudo_" + requester.SudoUser
		if a.SudoACL && requester.SudoUser != "root" {
			p.login, p.admin = requester.SudoUser, false
		}
	}
	if !p.admin {
		p.rules = rulesFor(a.Publishers, p.login, func(group string) bool { return inGroup(p.login, group) })
	}
	return p, nil
}

// Peer is a minion.
func (a *Authoriser) Peer(id wire.MinionID) Principal {
	p := Principal{Name: string(id), via: "peer", login: string(id), peer: true, authoriser: a}
	matching := func(table *value.Dict) (rules []value.Value) {
		for pattern, granted := range table.All() {
			if NameMatches(value.Str(pattern), string(id)) {
				rules = append(rules, value.Listify(granted)...)
			}
		}
		return rules
	}
	p.rules, p.runners = matching(a.Peers), matching(a.PeerRunners)
	return p
}

// AddressOf returns the address that credentials name. It is believed only of root and the master's own user.
func AddressOf(uid int, credentials *wire.Credentials) string {
	if credentials == nil || uid != 0 && uid != os.Geteuid() {
		return ""
	}
	return credentials.Address
}

// Via says how the principal is known: local, peer, master, or a backend of external_auth.
func (p Principal) Via() string { return p.via }

// IsPeer reports whether the principal is a minion.
func (p Principal) IsPeer() bool { return p.peer }

// rulesFor gathers what table grants a user by name, and by "GROUP%".
func rulesFor(table *value.Dict, user string, isMember func(group string) bool) (rules []value.Value) {
	for key, granted := range table.All() {
		pattern := value.Str(key)
		if group, isGroup := strings.CutSuffix(pattern, "%"); isGroup && isMember(group) ||
			!isGroup && !strings.HasPrefix(pattern, "^") && NameMatches(pattern, user) {
			rules = append(rules, value.Listify(granted)...)
		}
	}
	return rules
}

func inGroup(name, groupName string) bool {
	user, err := account.LookupUser(name)
	group, groupErr := account.LookupGroup(groupName)
	return err == nil && groupErr == nil && user.Name == name && slices.Contains(account.GroupIDs(user), group.GID)
}

// NameMatches reports whether pattern, as text, as a glob or as a regular expression, matches the whole of name.
func NameMatches(pattern, name string) bool {
	return pattern == name || regex.Glob(pattern, name) || startsWith(`(?:`+pattern+`)\Z`, name)
}

// startsWith is Python's re.match, by which Salt's rules match functions and arguments. A faulty pattern matches nothing.
func startsWith(pattern, text string) bool {
	compiled, err := regex.Compile(pattern, 0)
	if err != nil {
		return false
	}
	found, err := compiled.Match(text)
	return err == nil && found != nil
}

func (p Principal) refuse(what string) error {
	who := "user " + strconv.Quote(p.login)
	if p.peer {
		who = "minion " + strconv.Quote(p.login)
	}
	return wire.Errorf(wire.CodeDenied, "Authorization error: %s is not permitted to %s.", who, what)
}

func (p Principal) blacklisted(function string) bool {
	list := p.authoriser.Blacklist
	return slices.ContainsFunc(list.Users, func(pattern string) bool { return !p.peer && NameMatches(pattern, p.login) }) ||
		slices.ContainsFunc(list.Modules, func(pattern string) bool { return NameMatches(pattern, function) })
}

// MayTarget refuses a principal that may publish nothing, before it can learn what a target matches.
func (p Principal) MayTarget(what string) error {
	if p.admin || len(p.rules) > 0 {
		return nil
	}
	return p.refuse(what)
}

// AddressesMinions reports whether any rule is about minions, and not only about the master.
func (p Principal) AddressesMinions() bool {
	return p.admin || len(p.functionRules()) > 0
}

// Names reports whether a rule names a function, on whichever minions and with whatever limits on its arguments.
func (p Principal) Names(function string) bool {
	return !p.blacklisted(function) && (p.admin || slices.ContainsFunc(p.functionRules(), func(rule value.Value) bool {
		patterns := []value.Value{rule}
		if limited, isDict := rule.(*value.Dict); isDict {
			patterns = limited.Keys()
		}
		return slices.ContainsFunc(patterns, func(pattern value.Value) bool { return startsWith(value.Str(pattern), function) })
	}))
}

// functionRules returns the rules for minions, without their targets.
func (p Principal) functionRules() (rules []value.Value) {
	for _, rule := range p.rules {
		if pattern, ok := rule.(string); ok && !strings.HasPrefix(pattern, "@") {
			rules = append(rules, rule)
		}
		scoped, _ := rule.(*value.Dict)
		for scope, functions := range scoped.All() {
			if !strings.HasPrefix(value.Str(scope), "@") {
				rules = append(rules, value.Listify(functions)...)
			}
		}
	}
	return rules
}

// Addressable returns those of minions, which are sorted, on which some rule allows something.
func (p Principal) Addressable(ctx context.Context, minions []wire.MinionID) ([]wire.MinionID, error) {
	if p.admin {
		return minions, nil
	}
	var addressable []wire.MinionID
	for _, rule := range p.rules {
		if pattern, ok := rule.(string); ok && !strings.HasPrefix(pattern, "@") {
			return minions, nil
		}
		scoped, _ := rule.(*value.Dict)
		for scope := range scoped.All() {
			if strings.HasPrefix(value.Str(scope), "@") {
				continue
			}
			covered, err := p.authoriser.filter(ctx, scopeTarget(scope), minions)
			if err != nil {
				return nil, err
			}
			addressable = append(addressable, covered...)
		}
	}
	slices.Sort(addressable)
	return slices.Compact(addressable), nil
}

func scopeTarget(scope value.Value) wire.Target {
	return wire.Target{Kind: "compound", Expression: wire.PackText(value.Str(scope))}
}

// MayReadPillars reports whether the principal could simply ask for any minion's pillar.
func (p Principal) MayReadPillars() bool {
	return p.MayRun(false, wire.Call{Function: "cache.pillar"}) == nil
}

// MayPublish allows a job only if each of its calls is allowed on each of the minions.
func (p Principal) MayPublish(ctx context.Context, job wire.Job, minions []wire.MinionID) error {
	for _, call := range job.Calls {
		if p.blacklisted(call.Function) {
			return p.refuse("run " + call.Function + ", by publisher_acl_blacklist")
		}
		if p.admin {
			continue
		}
		// A returner's settings name a file for root to write on the minion, which no rule has allowed.
		if len(job.ReturnerKwargs) > 0 && job.ReturnerKwargs.Dict().Len() > 0 {
			return p.refuse("set return_kwargs")
		}
		uncovered, anywhere, err := p.uncovered(ctx, call, minions)
		if err != nil {
			return err
		}
		if !anywhere || p.peer && strings.HasPrefix(call.Function, "publish.") {
			return p.refuse("run " + call.Function)
		}
		if len(uncovered) > 0 {
			return p.refuse("run " + call.Function + " on every minion of that target")
		}
	}
	return nil
}

// uncovered returns the minions on which no rule allows call, and whether any rule allows it anywhere.
func (p Principal) uncovered(ctx context.Context, call wire.Call, minions []wire.MinionID) (_ []wire.MinionID, anywhere bool, _ error) {
	for _, rule := range p.rules {
		if pattern, ok := rule.(string); ok && !strings.HasPrefix(pattern, "@") && allows(pattern, call.Function, call) {
			return nil, true, nil
		}
		scoped, _ := rule.(*value.Dict)
		for scope, functions := range scoped.All() {
			if strings.HasPrefix(value.Str(scope), "@") || !anyAllows(functions, call.Function, call) {
				continue
			}
			covered, err := p.authoriser.filter(ctx, scopeTarget(scope), minions)
			if err != nil {
				return nil, false, err
			}
			anywhere, minions = true, slices.DeleteFunc(slices.Clone(minions), func(id wire.MinionID) bool {
				_, found := slices.BinarySearch(covered, id)
				return found
			})
		}
	}
	return minions, anywhere, nil
}

func anyAllows(rules value.Value, name string, call wire.Call) bool {
	return slices.ContainsFunc(value.Listify(rules), func(rule value.Value) bool { return allows(rule, name, call) })
}

// allows reads a rule that is a pattern for the function's name, or a dict of that to patterns for its arguments.
func allows(rule value.Value, name string, call wire.Call) bool {
	if pattern, ok := rule.(string); ok {
		return startsWith(pattern, name)
	}
	limited, _ := rule.(*value.Dict)
	for pattern, limits := range limited.All() {
		fits := func(limit value.Value) bool { return argumentsFit(limit, call) }
		if startsWith(value.Str(pattern), name) && slices.ContainsFunc(value.Listify(limits), fits) {
			return true
		}
	}
	return false
}

func argumentsFit(limit value.Value, call wire.Call) bool {
	limits, ok := limit.(*value.Dict)
	if !ok {
		return false
	}
	// Whether a text such as "a=b" is a keyword depends on the function, so the call must fit either way.
	for _, asKeyword := range []bool{false, true} {
		args, kwargs := invoke.Arguments(call, func(name string) bool { return asKeyword || limits.Dict("kwargs").Has(name) })
		for i, pattern := range value.Listify(limits.Get("args")) {
			if i >= len(args) || pattern != nil && !startsWith(value.Str(pattern), value.Str(args[i])) {
				return false
			}
		}
		for name, pattern := range limits.Dict("kwargs").All() {
			if !kwargs.Has(name) || pattern != nil && !startsWith(value.Str(pattern), value.Str(kwargs.Get(name))) {
				return false
			}
		}
	}
	return true
}

// MayRun allows a runner or a wheel function.
func (p Principal) MayRun(wheel bool, call wire.Call) error {
	kind := "runner"
	if wheel {
		kind = "wheel"
	}
	if p.admin || p.peer && !wheel && anyAllows(value.NewList(p.runners...), call.Function, call) {
		return nil
	}
	// Since Salt 3007, configs allow a minion its Vault token under another name.
	if p.peer && !wheel && call.Function == "vault.generate_token" &&
		anyAllows(value.NewList(p.runners...), "vault.generate_new_token", call) {
		return nil
	}
	module, short, _ := strings.Cut(call.Function, ".")
	whole := func(scope value.Value) bool { return scope == "@"+kind || scope == "@"+kind+"s" }
	for i := 0; i < len(p.rules) && !p.peer && !p.blacklisted(""); i++ {
		scoped, isDict := p.rules[i].(*value.Dict)
		if !isDict && (whole(p.rules[i]) || p.rules[i] == "@"+module) {
			return nil
		}
		for scope, functions := range scoped.All() {
			if whole(scope) && anyAllows(functions, call.Function, call) || scope == "@"+module && anyAllows(functions, short, call) {
				return nil
			}
		}
	}
	return p.refuse("run the " + kind + " function " + call.Function)
}

// MayFollow allows watching or halting a job: one's own, or any if the given runner is allowed.
func (p Principal) MayFollow(job wire.Job, runner string) error {
	if job.User == p.Name && len(p.rules) > 0 {
		return nil
	}
	return p.MayRun(false, wire.Call{Function: runner})
}

// MayListen allows reading the event bus, which as in Salt any user of the API may.
func (p Principal) MayListen() error {
	if p.admin || p.external {
		return nil
	}
	return p.refuse("read the event bus")
}

// HookPrefix starts the tags of the events that a user of the API may post.
const HookPrefix = "salt/netapi/hook"

// MayPost allows putting an event on the bus.
func (p Principal) MayPost(tag string) error {
	if p.admin || p.external && (tag == HookPrefix || strings.HasPrefix(tag, HookPrefix+"/")) {
		return nil
	}
	return p.refuse("post the event " + tag)
}
