package yaml

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"salt/state/source"
	"salt/state/value"
)

// ReadMapping reads a file of "key: value" lines, however it was saved. A missing file is empty.
// kind, such as "config", is what errors call it.
func ReadMapping(kind, path string) (*value.Dict, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(), nil
	} else if err != nil {
		return nil, err
	}
	loaded, err := Load(source.Decode(data))
	if err != nil {
		return nil, fmt.Errorf("error parsing the %s file %s: %w", kind, path, err)
	}
	mapping, ok := loaded.(*value.Dict)
	if !ok && loaded != nil {
		return nil, fmt.Errorf("the %s file %s must hold 'key: value' lines, not a %s", kind, path, value.TypeName(loaded))
	}
	return mapping.Copy(), nil
}
