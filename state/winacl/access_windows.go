package winacl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

const ownerAndList = windows.OWNER_SECURITY_INFORMATION | windows.DACL_SECURITY_INFORMATION

// Self is the account that this process runs as.
var Self = sync.OnceValue(func() string {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return System // so that nobody else is trusted
	}
	return user.User.Sid.String()
})

// Elevated reports whether this process has an administrator's rights.
var Elevated = sync.OnceValue(func() bool {
	administrators, err := windows.StringToSid(Administrators)
	if err != nil {
		return false
	}
	member, _ := windows.Token(0).IsMember(administrators)
	return member
})

// Private is the descriptor, in SDDL, of what only the system and administrators may use, or else we ourselves.
// An administrator's own account is left out, since it also runs programs that are not elevated.
func Private() string {
	const privileged = "D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"
	if Elevated() {
		return "O:BA" + privileged
	}
	return privileged + "(A;OICI;FA;;;" + Self() + ")"
}

// PrivateAttributes is Private for a call that creates something.
func PrivateAttributes() (*windows.SecurityAttributes, error) {
	descriptor, err := windows.SecurityDescriptorFromString(Private())
	attributes := &windows.SecurityAttributes{SecurityDescriptor: descriptor}
	attributes.Length = uint32(unsafe.Sizeof(*attributes))
	return attributes, err
}

// SID returns the id of an account that is given by name or by id.
func SID(account string) (string, error) {
	sid, err := windows.StringToSid(account)
	if err != nil || !strings.HasPrefix(account, "S-") {
		sid, _, _, err = windows.LookupSID("", account)
	}
	if err != nil {
		return "", fmt.Errorf("the account '%s' is not known: %w", account, err)
	}
	return sid.String(), nil
}

// Name returns an account's name without its domain, or its id if it has none.
func Name(id string) string {
	sid, err := windows.StringToSid(id)
	if err != nil {
		return id
	}
	name, _, _, _ := sid.LookupAccount("")
	return cmp.Or(name, id)
}

// errUnknownEntry reports a conditional or object entry.
var errUnknownEntry = errors.New("its access list has a kind of entry that is not supported")

// Of reads a file's access.
func Of(path string) (Access, error) {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, ownerAndList)
	var access Access
	if err == nil {
		access, err = parse(descriptor)
	}
	if err != nil {
		return access, &fs.PathError{Op: "read the permissions of", Path: path, Err: err}
	}
	return access, nil
}

func parse(descriptor *windows.SECURITY_DESCRIPTOR) (Access, error) {
	access := Access{Owner: Everyone}
	open := []Entry{{SID: Everyone, Mask: windows.GENERIC_ALL}} // what no list at all means
	if descriptor == nil {
		return Access{Owner: Everyone, Entries: open}, nil
	}
	if owner, _, _ := descriptor.Owner(); owner != nil {
		access.Owner = owner.String()
	}
	control, _, err := descriptor.Control()
	access.Protected = control&windows.SE_DACL_PROTECTED != 0
	list, _, _ := descriptor.DACL()
	if list == nil {
		access.Entries = open
		return access, err
	}
	for i := range uint32(list.AceCount) {
		var ace *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &ace); err != nil {
			return access, err
		}
		if ace.Header.AceType > windows.ACCESS_DENIED_ACE_TYPE {
			return access, errUnknownEntry
		}
		access.Entries = append(access.Entries, Entry{
			SID:  (*windows.SID)(unsafe.Pointer(&ace.SidStart)).String(),
			Deny: ace.Header.AceType == windows.ACCESS_DENIED_ACE_TYPE, Mask: uint32(ace.Mask), Flags: ace.Header.AceFlags,
		})
	}
	return access, err
}

// Set gives a file its access. Windows works out the inherited entries.
func Set(path string, access Access) error {
	text := "O:" + access.Owner + "D:"
	if access.Protected {
		text += "P"
	}
	for _, e := range access.Entries {
		if e.Flags&Inherited != 0 {
			continue
		}
		flags := ""
		for i, word := range []string{"OI", "CI", "NP", "IO"} {
			if e.Flags&(1<<i) != 0 {
				flags += word
			}
		}
		text += fmt.Sprintf("(%s;%s;%#x;;;%s)", map[bool]string{false: "A", true: "D"}[e.Deny], flags, e.Mask, e.SID)
	}
	descriptor, err := windows.SecurityDescriptorFromString(text)
	if err != nil {
		return err
	}
	return apply(path, descriptor)
}

// Copy gives the file at to the owner and access list of the one at from.
func Copy(from, to string) error {
	descriptor, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, ownerAndList)
	if errors.Is(err, windows.ERROR_NOT_SUPPORTED) { // as FAT has none
		return nil
	}
	if descriptor == nil {
		return err
	}
	return apply(to, descriptor)
}

// mayGiveAway asks for the right to make another account an owner. Without it, the call that needs it says so.
var mayGiveAway = sync.OnceFunc(func() {
	_ = winio.EnableProcessPrivileges([]string{winio.SeRestorePrivilege, "SeTakeOwnershipPrivilege"})
})

func apply(path string, descriptor *windows.SECURITY_DESCRIPTOR) error {
	mayGiveAway()
	owner, _, _ := descriptor.Owner()
	list, _, _ := descriptor.DACL()
	parts := windows.SECURITY_INFORMATION(ownerAndList | windows.UNPROTECTED_DACL_SECURITY_INFORMATION)
	if control, _, _ := descriptor.Control(); control&windows.SE_DACL_PROTECTED != 0 {
		parts = ownerAndList | windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	if owner == nil {
		parts &^= windows.OWNER_SECURITY_INFORMATION
	}
	if err := windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, parts, owner, nil, list, nil); err != nil {
		return &fs.PathError{Op: "set the permissions of", Path: path, Err: err}
	}
	return nil
}

// IsTrusted reports whether an account is our own, or itself a member of Administrators.
func IsTrusted(sid string) bool {
	if sid == Self() {
		return true
	}
	members, _ := Members(Name(Administrators))
	return slices.Contains(members, sid)
}

var localGroupMembers = windows.NewLazySystemDLL("netapi32.dll").NewProc("NetLocalGroupGetMembers")

// Members returns the ids of a local group's members.
func Members(group string) ([]string, error) {
	name, err := windows.UTF16PtrFromString(group)
	if err != nil {
		return nil, err
	}
	var buffer **windows.SID
	var read, total uint32
	const everything = 0xFFFFFFFF
	status, _, _ := localGroupMembers.Call(0, uintptr(unsafe.Pointer(name)), 0, uintptr(unsafe.Pointer(&buffer)), everything,
		uintptr(unsafe.Pointer(&read)), uintptr(unsafe.Pointer(&total)), 0)
	if status != 0 {
		return nil, windows.Errno(status)
	}
	if buffer == nil {
		return nil, nil
	}
	defer windows.NetApiBufferFree((*byte)(unsafe.Pointer(buffer))) //nolint:errcheck // it fails only on a bad pointer
	var members []string
	for _, sid := range unsafe.Slice(buffer, read) {
		members = append(members, sid.String())
	}
	return members, nil
}
