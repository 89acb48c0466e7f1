// Package slowlink times a highstate over a link with a long round trip, on a small tree and
// beside 100,000 other files. docs/performance.md has the figures.
package slowlink
