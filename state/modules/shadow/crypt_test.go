package shadow

import "testing"

// The hashes are libxcrypt's.
func TestMatches(t *testing.T) {
	for _, c := range [][2]string{
		{"secret", "$6$pepper12$V09jHNr1sg8pq3WAcjGtLdYwp777z4ivZqKEabhEaImKso1Btdff8vgU2FjZLq8bxXPkLK4A6vRs3T3Eyq0Yt/"},
		{"secret", "$5$pepper12$c9ooDW/8OTo10Qx.E5Qe5ur35xZp7CWPqMtE5ziGbIB"},
		{"secret", "$1$pepper12$Og8bpt8WKmfku2a8Dm79l0"},
		{"", "$6$s$.ZBEl9liET9mKM6jGxl//vp8wOnIJwfkp.7sG2Ahu2q68bf4LasDRE6k5T5NPzLqBFx3oUbMl6xWpBsFfgm6.."},
		{"éééééééééééééééééééééééééééééééééééééééé", "$5$rounds=1200$a$QPDG93CP9yvWMi9g2dtPxj53WOkJVpnqrYph0Q3KE54"},
		{"a password of some length", "$1$x$MuvG4yM6ytriTOL8iYz2u0"},
	} {
		if !Matches(c[0], c[1]) || Matches(c[0]+"x", c[1]) {
			t.Errorf("%s is not the hash of %q alone", c[1], c[0])
		}
	}
}
