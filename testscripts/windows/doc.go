// Package windows tests the Windows minion under Wine, against a Linux master, in a namespace with loopback alone.
package windows
