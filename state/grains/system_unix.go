//go:build unix

package grains

// forThisSystem replaces the groups that are read otherwise here.
func forThisSystem(groups []group) []group { return groups }
