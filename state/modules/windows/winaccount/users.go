// Package winaccount manages the local users and groups of Windows, through PowerShell's LocalAccounts commands.
// Names are compared without regard to case, and a password never appears on a command line or in a return.
package winaccount

import (
	"context"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/modules/internal/powershell"
	"salt/state/value"
)

// UserModule returns the user functions and states.
func UserModule() function.Module {
	return function.Module{Name: "user", Functions: []function.Function{
		function.Query("info", "Describe a local user, or return an empty dict.", userInfo),
		function.Query("list_users", "List the local users.", lister("Get-LocalUser")),
	}, States: []function.State{
		function.DefineState("present", "Have a local user.", userPresent),
		function.DefineState("absent", "Remove a local user.", userAbsent),
	}}
}

type named struct {
	Name string `arg:"name,required" doc:"The name."`
}

func lister(command string) func(context.Context, *function.Env, function.NoArgs) ([]string, error) {
	return func(ctx context.Context, env *function.Env, _ function.NoArgs) ([]string, error) {
		names, err := powershell.Call(ctx, env.Proc, command+" | ForEach-Object Name", nil)
		return value.Texts(value.Listify(names)), err
	}
}

// ADSI, because Get-LocalGroupMember fails for a group with a member that no longer resolves.
const (
	adsi = `function Entry($name, $kind) { [ADSI]('WinNT://' + $env:COMPUTERNAME + '/' + $name + ',' + $kind) }
function Field($object, $name) { $object.GetType().InvokeMember($name, 'GetProperty', $null, $object, $null) }
`
	findUser = "$u = Get-LocalUser | Where-Object Name -eq $a.name\n"

	readUser = adsi + findUser + `if ($u) { @{
  name = $u.Name; uid = $u.SID.Value; fullname = $u.FullName; description = $u.Description; active = $u.Enabled
  groups = @((Entry $u.Name user).Groups() | ForEach-Object { Field $_ Name })
} }`

	checkPassword = `Add-Type -AssemblyName System.DirectoryServices.AccountManagement
$machine = New-Object DirectoryServices.AccountManagement.PrincipalContext Machine
$machine.ValidateCredentials($a.name, $a.password)`

	writeUser = findUser + `if ($a.password) { $secret = ConvertTo-SecureString $a.password -AsPlainText -Force }
if (-not $u -and $secret) { $u = New-LocalUser $a.name -Password $secret }
elseif (-not $u) { $u = New-LocalUser $a.name -NoPassword }
elseif ($secret) { $u | Set-LocalUser -Password $secret }
if ($null -ne $a.fullname) { $u | Set-LocalUser -FullName $a.fullname }
if ($null -ne $a.description) { $u | Set-LocalUser -Description $a.description }
foreach ($g in $a.join) { Add-LocalGroupMember -Name $g -Member $u }
foreach ($g in $a.leave) { Remove-LocalGroupMember -Name $g -Member $u }`

	removeUser = findUser + `if ($a.purge) {
  Get-CimInstance Win32_UserProfile | Where-Object SID -eq $u.SID.Value | Remove-CimInstance
}
$u | Remove-LocalUser`
)

func describe(ctx context.Context, env *function.Env, script, name string) (*value.Dict, error) {
	answer, err := powershell.Call(ctx, env.Proc, script, value.NewDict("name", name))
	info, _ := answer.(*value.Dict)
	return info.Copy(), err
}

func userInfo(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	return describe(ctx, env, readUser, a.Name)
}

// without returns the names that others lacks.
func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

type userArgs struct {
	named
	Password     string    `arg:"password" doc:"The password, in plain text."`
	Enforce      bool      `arg:"enforce_password" default:"true" doc:"Also for an existing user, after a trial logon."`
	FullName     *string   `arg:"fullname" doc:"The full name."`
	Description  *string   `arg:"win_description" doc:"The description."`
	Groups       *[]string `arg:"groups" doc:"The local groups that the user is in."`
	Optional     []string  `arg:"optional_groups" doc:"More groups, where they exist."`
	RemoveGroups bool      `arg:"remove_groups" default:"true" doc:"With groups, take the user out of all others."`

	Home        value.Value `arg:"home,unsupported"`
	HomeDrive   value.Value `arg:"win_homedrive,unsupported"`
	Profile     value.Value `arg:"win_profile,unsupported"`
	LogonScript value.Value `arg:"win_logonscript,unsupported"`
	Expire      value.Value `arg:"expire,unsupported"`
	Lock        value.Value `arg:"password_lock,unsupported"`
}

// work returns the arguments of writeUser and the state's changes, given the user as it is and the groups that exist.
func (a userArgs) work(has *value.Dict, existing []string, passwordHolds bool) (orders, changes *value.Dict) {
	orders, changes = value.NewDict("name", a.Name), value.NewDict()
	if has.Len() == 0 {
		changes.Set("name", a.Name)
	}
	if a.Password != "" && !passwordHolds {
		orders.Set("password", a.Password)
		changes.Set("passwd", "XXX-REDACTED-XXX")
	}
	text := func(key string, wanted *string) {
		if wanted != nil && *wanted != has.Text(key) {
			orders.Set(key, *wanted)
			changes.Set(key, *wanted)
		}
	}
	text("fullname", a.FullName)
	text("description", a.Description)
	current, wanted := value.Texts(value.Listify(has.Get("groups"))), without(a.Optional, without(a.Optional, existing))
	var leave []string
	if a.Groups != nil {
		if wanted = append(without(wanted, *a.Groups), *a.Groups...); a.RemoveGroups {
			leave = without(current, wanted)
		}
	}
	if join := without(wanted, current); len(join)+len(leave) > 0 {
		orders.Update(value.NewDict("join", value.Strings(join), "leave", value.Strings(leave)))
		changes.Set("groups", value.Strings(append(without(current, leave), join...)))
	}
	return orders, changes
}

func userPresent(ctx context.Context, env *function.Env, a userArgs) (function.Plan, error) {
	has, err := userInfo(ctx, env, a.named)
	var existing []string
	if err == nil && len(a.Optional) > 0 {
		existing, err = lister("Get-LocalGroup")(ctx, env, function.NoArgs{})
	}
	var passwordHolds value.Value = has.Len() > 0
	if err == nil && has.Get("active") == true && a.Password != "" && a.Enforce {
		passwordHolds, err = powershell.Call(ctx, env.Proc, checkPassword, value.NewDict("name", a.Name, "password", a.Password))
	}
	orders, changes := a.work(has, existing, passwordHolds == true)
	if err != nil || changes.Len() == 0 {
		return function.Unchanged("User %s is present and up to date", a.Name), err
	}
	change := ensure.Change{Would: "User " + a.Name + " set to be changed", Done: "Updated user " + a.Name}
	if has.Len() == 0 {
		change = ensure.Change{Would: "User " + a.Name + " set to be added", Done: "New user " + a.Name + " created"}
	}
	change.Planned, change.Changes, change.Failed = changes, changes, "Failed to set up user "+a.Name
	return change.By(powershell.Action(env.Proc, writeUser, orders)), nil
}

func userAbsent(ctx context.Context, env *function.Env, a struct {
	named
	Purge bool `arg:"purge" doc:"Remove the user's profile too."`
	Force bool `arg:"force,unsupported"`
}) (function.Plan, error) {
	if has, err := userInfo(ctx, env, a.named); has.Len() == 0 {
		return function.Unchanged("User %s is not present", a.Name), err
	}
	return ensure.Change{
		Would: "User " + a.Name + " set for removal", Done: "Removed user " + a.Name, Failed: "Failed to remove user " + a.Name,
		Changes: value.NewDict(a.Name, "removed"),
	}.By(powershell.Action(env.Proc, removeUser, value.NewDict("name", a.Name, "purge", a.Purge))), nil
}
