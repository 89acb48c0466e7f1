// Package growth measures how much more time and memory each main operation takes at ten times the size.
// Work that grows by n log n gives a ratio of 10 to 14, and work that grows by the square gives 100.
// docs/performance.md has the figures.
package growth
