// Package versus times the same work on this binary and, if SALT_PYTHON_BIN names one, on a Python Salt.
// Every timed command's answer is checked. docs/performance.md has the figures.
package versus
