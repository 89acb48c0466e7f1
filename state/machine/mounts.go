package machine

import "strings"

// Mount is one mounted file system, as this process sees it.
type Mount struct {
	ID, ParentID string
	Number       string // of the device, as major:minor
	Root         string // the folder of the file system that is shown, as mountinfo writes it
	Point        string
	Type, Device string
	// Options belong to this mount, and SuperOptions to every mount of the file system.
	Options, SuperOptions []string
}

// Unescape undoes the octal escapes with which the kernel and fstab write blanks in a path.
func Unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\134`, `\`, `\040`, " ", `\011`, "\t", `\012`, "\n", `\ `, " ").Replace(field)
}

func parseMounts(text string) (all []Mount) {
	for line := range strings.Lines(text) {
		ownText, sharedText, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		own := strings.Split(ownText, " ")       // other blanks, such as a no-break space, are not escaped
		shared := strings.Split(sharedText, " ") // a device may be empty
		if len(own) < 6 || len(shared) < 3 {
			continue
		}
		all = append(all, Mount{
			ID: own[0], ParentID: own[1], Number: own[2], Root: own[3], Point: Unescape(own[4]),
			Type: shared[0], Device: Unescape(shared[1]),
			Options: strings.Split(own[5], ","), SuperOptions: strings.Split(shared[2], ","),
		})
	}
	return all
}

// Swap is a device or a file that is swapped to. Sizes are in KiB.
type Swap struct {
	Path, Type           string
	Size, Used, Priority int
}

// Swaps lists the swap space in use. A kernel that cannot swap has none.
func Swaps() (swaps []Swap) {
	all, _ := rows("swaps", 5)
	for _, row := range all {
		if row[0] != "Filename" {
			swaps = append(swaps, Swap{Unescape(row[0]), row[1], number(row[2]), number(row[3]), number(row[4])})
		}
	}
	return swaps
}

// DeviceFileSystems lists the types of file system that the kernel keeps on a device.
func DeviceFileSystems() (types []string) {
	all, _ := rows("filesystems", 1)
	for _, row := range all {
		if row[0] != "nodev" {
			types = append(types, row[0])
		}
	}
	return types
}
