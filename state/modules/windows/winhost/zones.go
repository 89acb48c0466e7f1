// Package winhost manages a Windows machine as a whole: its reboots, its time zone and its certificate stores.
// It calls the system itself, or a tool whose exit status says all, so no answer depends on the machine's language.
package winhost

import "strings"

// zoneNames pairs common names of the tz database with Windows's. The first of each is what Windows's is read as.
const zoneNames = `UTC=UTC Etc/UTC Etc/GMT
GMT=Europe/London Europe/Dublin Europe/Lisbon
W. Europe=Europe/Berlin Europe/Amsterdam Europe/Rome Europe/Stockholm Europe/Vienna Europe/Zurich Europe/Oslo
Romance=Europe/Paris Europe/Brussels Europe/Madrid Europe/Copenhagen
Central Europe=Europe/Budapest Europe/Prague Europe/Belgrade
Central European=Europe/Warsaw Europe/Zagreb
FLE=Europe/Kiev Europe/Kyiv Europe/Helsinki
GTB=Europe/Bucharest Europe/Athens
Turkey=Europe/Istanbul
Russian=Europe/Moscow
Israel=Asia/Jerusalem
Arabian=Asia/Dubai
South Africa=Africa/Johannesburg
India=Asia/Calcutta Asia/Kolkata
SE Asia=Asia/Bangkok Asia/Jakarta
China=Asia/Shanghai Asia/Hong_Kong
Singapore=Asia/Singapore
Taipei=Asia/Taipei
Korea=Asia/Seoul
Tokyo=Asia/Tokyo
W. Australia=Australia/Perth
E. Australia=Australia/Brisbane
AUS Eastern=Australia/Sydney Australia/Melbourne
New Zealand=Pacific/Auckland
Hawaiian=Pacific/Honolulu
Alaskan=America/Anchorage
Pacific=America/Los_Angeles America/Vancouver US/Pacific
US Mountain=America/Phoenix
Mountain=America/Denver America/Edmonton US/Mountain
Central=America/Chicago America/Winnipeg US/Central
Eastern=America/New_York America/Toronto US/Eastern
Atlantic=America/Halifax
E. South America=America/Sao_Paulo
Argentina=America/Buenos_Aires America/Argentina/Buenos_Aires
`

// zoneOf returns Windows's name and the tz database's for a zone that is given by either. An unknown name stands for both.
func zoneOf(name string) (windowsName, tzName string) {
	for line := range strings.Lines(zoneNames) {
		own, others, _ := strings.Cut(line, "=")
		if own != "UTC" {
			own += " Standard Time"
		}
		names := strings.Fields(others)
		for _, known := range append(names, own) {
			if strings.EqualFold(known, name) {
				return own, names[0]
			}
		}
	}
	return name, name
}
