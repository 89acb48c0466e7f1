// Package testscripts tests the real binary from outside. The scripts here need no
// root; the packages below it hold the conformance cases, chaos and the benchmarks.
package testscripts
