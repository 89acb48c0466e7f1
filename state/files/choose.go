package files

import (
	"context"
	"errors"
	"os"
	"strings"

	"salt/state/value"
)

// Choices is a "source" argument: one source, or a list of which the first that exists is used.
type Choices struct {
	Sources []Choice
	listed  bool
}

// Choice is one source, with the source_hash that a list gave it, if any.
type Choice struct{ URL, Hash string }

// Bind implements bind.Binder.
func (c *Choices) Bind(v value.Value) error {
	*c = Choices{}
	if !value.Truthy(v) {
		return nil
	}
	_, c.listed = value.Items(v)
	for _, item := range value.Listify(v) {
		switch item := item.(type) {
		case nil:
		case string:
			c.Sources = append(c.Sources, Choice{URL: item})
		case *value.Dict:
			for url := range item.All() {
				c.Sources = append(c.Sources, Choice{URL: value.Str(url), Hash: item.Text(url)})
			}
		default:
			return errors.New("must be a URL, a path or a list of them, not " + value.Repr(item))
		}
	}
	return nil
}

// Choose returns the source to use. A single one is returned without looking for it.
func (c *Client) Choose(ctx context.Context, choices Choices, saltenv string, options Download) (Choice, error) {
	c.awaitAny(ctx, choices, saltenv)
	if !choices.listed && len(choices.Sources) == 1 {
		return choices.Sources[0], nil
	}
	for _, choice := range choices.Sources {
		l, err := Locate(choice.URL, saltenv)
		if err != nil && strings.Contains(choice.URL, "://") {
			return choice, err
		} else if err != nil {
			continue
		}
		if exists, err := c.exists(ctx, l, options); exists || err != nil {
			return choice, err
		}
	}
	return Choice{}, errors.New("none of the specified sources were found")
}

func (c *Client) exists(ctx context.Context, l Location, options Download) (bool, error) {
	switch l.Scheme {
	case Local:
		_, err := os.Stat(l.Path)
		return err == nil, nil
	case Web:
		response, err := get(ctx, l, "", options)
		if err == nil {
			response.Body.Close()
		}
		return err == nil, context.Cause(ctx) // a mirror that is down is passed over
	}
	_, err := c.Stat(ctx, l.Saltenv, l.Path)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
