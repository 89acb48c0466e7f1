// Package swarm runs thousands of real minions in a few processes, each with its own key and
// TLS connection on loopback, and measures a master under them. docs/performance.md has the figures.
package swarm
