//go:build !linux

package conformance

import "errors"

func (o order) play() ([]Result, error) { return nil, errors.New("throwaway machines need Linux") }

func runMachineStage() {}
