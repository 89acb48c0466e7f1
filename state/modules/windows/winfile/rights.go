// Package winfile gives the file states their Windows arguments: an owner and an access list.
// A new file is private until it has its permissions.
package winfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/value"
	"salt/state/winacl"
)

func basicRights() map[string]uint32 {
	return map[string]uint32{
		"full_control": 0x1F01FF, "modify": 0x1301BF, "read_execute": 0x1200A9, "read": 0x120089, "write": 0x100116,
	}
}

func advancedRights() map[string]uint32 {
	return map[string]uint32{
		"list_folder": 0x1, "read_data": 0x1, "create_files": 0x2, "write_data": 0x2, "create_folders": 0x4, "append_data": 0x4,
		"read_ea": 0x8, "write_ea": 0x10, "traverse_folder": 0x20, "execute_file": 0x20, "delete_subfolders_files": 0x40,
		"read_attributes": 0x80, "write_attributes": 0x100, "delete": 0x10000, "read_permissions": 0x20000,
		"change_permissions": 0x40000, "take_ownership": 0x80000, "synchronize": 0x100000,
	}
}

func reaches() map[string]uint8 {
	const files, folders, only = winacl.ToFiles, winacl.ToFolders, winacl.InheritOnly
	return map[string]uint8{
		"this_folder_only": 0, "this_folder_subfolders_files": files | folders, "this_folder_subfolders": folders,
		"this_folder_files": files, "subfolders_files": files | folders | only, "subfolders_only": folders | only,
		"files_only": files | only,
	}
}

func choices[T any](known map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(known)), ", ")
}

// entry reads one account's part of win_perms or win_deny_perms, such as {perms: read, applies_to: files_only}.
func entry(sid string, deny, isFolder bool, given value.Value) (winacl.Entry, error) {
	e := winacl.Entry{SID: sid, Deny: deny}
	settings, _ := given.(*value.Dict)
	if !value.Truthy(settings.Get("perms")) {
		return e, fmt.Errorf("give a dict with 'perms', not %s", value.Repr(given))
	}
	known := basicRights()
	maps.Copy(known, advancedRights())
	for _, name := range value.Texts(value.Listify(settings.Get("perms"))) {
		if e.Mask |= known[name]; known[name] == 0 {
			return e, fmt.Errorf("'%s' is not a permission; use %s", name, choices(known))
		}
	}
	if !isFolder {
		return e, nil
	}
	e.Flags = winacl.ToFiles | winacl.ToFolders
	if reach := settings.Text("applies_to"); reach != "" {
		flags, valid := reaches()[reach]
		if e.Flags = flags; !valid {
			return e, fmt.Errorf("applies_to must be one of %s, not '%s'", choices(reaches()), reach)
		}
	}
	return e, nil
}

// rightsOf names a mask as win_perms would.
func rightsOf(mask uint32) value.Value {
	for name, basic := range basicRights() {
		if basic == mask {
			return name
		}
	}
	names, advanced := value.NewList(), advancedRights()
	for _, name := range slices.Sorted(maps.Keys(advanced)) {
		if mask&advanced[name] != 0 {
			names.Append(name)
			mask &^= advanced[name]
		}
	}
	return names
}

// differences words, as a state's changes, the way from one access to another. name turns an id into a name.
func differences(has, wanted winacl.Access, name func(string) string) *value.Dict {
	changes := value.NewDict()
	if has.Owner != wanted.Owner {
		changes.Set("owner", name(wanted.Owner))
	}
	if has.Protected != wanted.Protected {
		changes.Set("inheritance", !wanted.Protected)
	}
	note := func(key string, e winacl.Entry) {
		if !changes.Has(key) {
			changes.Set(key, value.NewDict())
		}
		changes.Dict(key).Set(name(e.SID), value.NewDict("permissions", rightsOf(e.Mask)))
	}
	added := has.Lacking(wanted)
	for _, e := range added {
		note(map[bool]string{false: "grant_perms", true: "deny_perms"}[e.Deny], e)
	}
	for _, e := range wanted.Lacking(has) {
		if !slices.ContainsFunc(added, func(o winacl.Entry) bool { return o.SID == e.SID && o.Deny == e.Deny }) {
			note("remove_perms", e)
		}
	}
	return changes
}
