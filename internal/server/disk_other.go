//go:build !linux && !darwin && !freebsd

package server

func measure(string) disk { return disk{} }
