package postgres

import (
	"testing"
)

func FuzzVerifier(f *testing.F) {
	f.Add("SCRAM-SHA-256$4096:c2FsdA==$a:b", "sécret")
	f.Add("SCRAM-SHA-256$99999999999:$", "")
	f.Fuzz(func(t *testing.T, stored, password string) {
		salt, iterations, sound := scramParameters(stored)
		if sound && (iterations < 1 || iterations > mostIterations) {
			t.Fatalf("%d iterations would be run", iterations)
		}
		if hashingOf(password) != "" {
			return
		}
		made, err := scram(password, salt, 2)
		if err != nil || !withSCRAM.accepts(made, "role", password) || withSCRAM.accepts(made, "role", "x"+password) {
			t.Fatalf("%s must accept its own password alone (%v)", made, err)
		}
	})
}
