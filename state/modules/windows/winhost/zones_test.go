package winhost

import "testing"

func TestAZoneIsKnownByEitherName(t *testing.T) {
	for given, want := range map[string][2]string{
		"europe/rome": {"W. Europe Standard Time", "Europe/Berlin"}, "Etc/UTC": {"UTC", "UTC"},
		"Tokyo Standard Time": {"Tokyo Standard Time", "Asia/Tokyo"},
		"Fiji Standard Time":  {"Fiji Standard Time", "Fiji Standard Time"},
	} {
		if own, tz := zoneOf(given); own != want[0] || tz != want[1] {
			t.Errorf("%s: got %s and %s", given, own, tz)
		}
	}
}
