// Package stores holds every implementation of storage.Store to one contract, and
// checks that this release opens what each released format left on disk.
package stores
