package docker

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

func version(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	versions, err := engineOf(env).dict(ctx, get("version"))
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"Version", "ApiVersion"} {
		text, numbers := versions.Text(key), value.Tuple{}
		text = text[:len(text)-len(strings.TrimLeft(text, "0123456789."))]
		for part := range strings.SplitSeq(text, ".") {
			if n, err := strconv.Atoi(part); err == nil {
				numbers = append(numbers, n)
			}
		}
		versions.Set(key+"Info", numbers)
	}
	return versions, nil
}

func info(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	return engineOf(env).dict(ctx, get("info"))
}

func inspectAny(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	for _, kind := range []string{containers, images, networks} {
		if found, err := engineOf(env).inspect(ctx, kind, a.Name); !notFound(err) {
			return found, err
		}
	}
	return nil, fmt.Errorf("Error 404: No such image/container/volume/network: %s", a.Name)
}

// asFilters makes each filter a list of texts, as the API wants it.
func asFilters(given *value.Dict) *value.Dict {
	filters := value.NewDict()
	for key, v := range given.All() {
		texts := value.Texts(value.Listify(v))
		if flag, ok := v.(bool); ok {
			texts = []string{strconv.FormatBool(flag)}
		}
		filters.Set(key, value.Strings(texts))
	}
	return filters
}

func prune(ctx context.Context, env *function.Env, a struct {
	Containers bool        `arg:"containers" doc:"Remove stopped containers."`
	Networks   bool        `arg:"networks" doc:"Remove unused networks."`
	Images     bool        `arg:"images" doc:"Remove unused images without a tag; with dangling=False, all of them."`
	Build      bool        `arg:"build" doc:"Empty the builder's cache."`
	Volumes    bool        `arg:"volumes" doc:"Remove unused volumes; from Docker 23, named ones only with all=True."`
	System     *bool       `arg:"system" doc:"All but volumes; the default if nothing else is chosen."`
	Filters    *value.Dict `arg:"**" doc:"Filters, such as until=24h or label=name."`
}) (*value.Dict, error) {
	system := !a.Containers && !a.Networks && !a.Images && !a.Build && !a.Volumes
	if a.System != nil {
		system = *a.System
	}
	chosen := value.NewDict(containers, a.Containers || system, networks, a.Networks || system,
		images, a.Images || system, "build", a.Build || system, volumes, a.Volumes)
	reports := value.NewDict()
	for kind, wanted := range chosen.All() {
		if wanted == false {
			continue
		}
		pruning := post(value.Str(kind)+"/prune", "filters", asFilters(a.Filters))
		report, err := engineOf(env).unhurried().dict(ctx, pruning)
		if err != nil && (kind != "build" || !notFound(err)) { // Podman has no such cache
			return nil, err
		}
		reports.Set(kind, report.Copy())
	}
	return reports, nil
}
