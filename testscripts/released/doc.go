// Package released builds the last release from this repository's history, and
// tests that its master and minion each work with today's other.
package released
