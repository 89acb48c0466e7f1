package asn

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"pgregory.net/rapid"

	"salt/state/value"
)

func TestANameSurvivesItsText(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`a1é ,+=\"#;<`)), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		parts := value.NewDict("O", text.Draw(t, "O"), "CN", text.Draw(t, "CN"), "SN", text.Draw(t, "SN"))
		der, err := Name(parts)
		if err != nil || !value.Equal(NameParts(der), parts) {
			t.Fatalf("it read back as %v (%v)", value.Repr(NameParts(der)), err)
		}
		var parsed pkix.RDNSequence
		if _, err := asn1.Unmarshal(der, &parsed); err != nil || parsed[1][0].Value != parts.Get("CN") {
			t.Fatalf("the library reads %v (%v)", parsed, err)
		}
		if again, err := Name(NameText(der)); !bytes.Equal(again, der) {
			t.Fatalf("%s read back as %s (%v)", NameText(der), NameText(again), err)
		}
	})
}

// A peer chooses what an extension says, and a file what one holds.
func TestNoExtensionPanics(t *testing.T) {
	words := rapid.SampledFrom([]value.Value{
		"", "critical", "hash", "CA:true", "keyid", "issuer:always", "issuer:copy", "DNS:", "IP:1/", "OCSP;",
		"1.2", "9", "permitted", ":", ";", -1, true, nil,
		value.NewDict(), value.NewDict("fullname", "URI:x"), value.NewList(),
	})
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.SampledFrom(kinds()).Draw(t, "kind")
		var given value.Value = value.NewList(rapid.SliceOfN(words, 0, 3).Draw(t, "list")...)
		if rapid.Bool().Draw(t, "alone") {
			given = words.Draw(t, "word")
		}
		extensions, err := Extensions(k.places, value.NewDict(k.name, given), Parties{}, nil)
		if err == nil && Describe(extensions).Len() != len(extensions) {
			t.Fatal("what was encoded is not described")
		}
		k.describe(read(sequence(rapid.SliceOf(rapid.Byte()).Draw(t, "content"))))
	})
}

func TestWhatRFC5280ForbidsIsRefused(t *testing.T) {
	for _, name := range []string{"C=é", "SERIALNUMBER=a_b", "MAIL=é@example.com"} {
		if _, err := Name(name); err == nil {
			t.Error(name, "was accepted")
		}
	}
	for name, given := range map[string]string{"keyUsage": "critical", "CRLReason": "unused"} {
		if _, err := Extensions(InCertificate|InCRLEntry, value.NewDict(name, given), Parties{}, nil); err == nil {
			t.Error(name, given, "was accepted")
		}
	}
}
