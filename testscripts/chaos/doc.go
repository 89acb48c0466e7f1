// Package chaos kills, pauses and cuts off real masters and minions while batches run, and checks that
// no job runs twice, no stored return vanishes, no window is exceeded and every batch ends.
package chaos
