package grains

import (
	"regexp"
	"strings"
)

// windowsEdition returns the osfullname and osrelease of the product that the registry names.
func windowsEdition(product string, build int) (fullName, release string) {
	const firstOfEleven = 22000 // whose registry still says 10
	if build >= firstOfEleven {
		product = strings.Replace(product, "Windows 10", "Windows 11", 1)
	}
	fullName = "Microsoft " + strings.TrimPrefix(product, "Microsoft ")
	release = regexp.MustCompile(`\d+(\.\d+)?`).FindString(product)
	if !strings.Contains(product, "Server") {
		return fullName, release
	}
	if release == "" {
		release = "2019" // as Salt calls the half-yearly releases
	}
	return fullName, release + "Server" + regexp.MustCompile(`\bR\d\b`).FindString(product)
}
