package docker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/store"
	"salt/state/value"
)

// fieldSet is names of the API's fields, with spaces around each.
type fieldSet string

func (s fieldSet) has(field string) bool { return strings.Contains(string(s), " "+field+" ") }

const (
	// ordered lists mean something else in another order.
	ordered fieldSet = " Cmd Entrypoint Dns DnsSearch Test "
	// chosen fields get a value from the engine when they are not given.
	chosen fieldSet = " Hostname MacAddress StopSignal StopTimeout WorkingDir MemorySwap MemorySwappiness ShmSize " +
		"OomScoreAdj PidsLimit Ulimits LogConfig SecurityOpt IpcMode PidMode UTSMode UsernsMode CgroupParent " +
		"Runtime Isolation NetworkMode "
	// live fields can be changed by "docker update".
	live fieldSet = " Memory MemoryReservation MemorySwap CpuShares CpuPeriod CpuQuota NanoCpus CpusetCpus " +
		"CpusetMems PidsLimit BlkioWeight RestartPolicy "
	// literal fields differ from no value even when they are 0 or hold empty texts.
	literal fieldSet = " StopTimeout MemorySwappiness Labels Tmpfs Sysctls "
)

// normal returns one form for all the ways in which a field may say the same thing; None for its default.
func normal(field string, v value.Value) value.Value {
	dict, isDict := v.(*value.Dict)
	list, isList := value.Items(v)
	switch {
	case isDict && (field == "ExposedPorts" || field == "Volumes"):
		return normal(field, value.NewList(dict.Keys()...))
	case isDict && !literal.has(field):
		kept := value.NewDict()
		for key, item := range dict.All() {
			if item = normal(value.Str(key), item); item != nil {
				kept.Set(key, item)
			}
		}
		v = kept
	case isList && !ordered.has(field):
		members := make([]value.Value, len(list))
		for i, item := range list {
			members[i] = normal("", normalMember(field, item))
		}
		slices.SortFunc(members, func(a, b value.Value) int { return strings.Compare(canonical(a), canonical(b)) })
		v = value.NewList(members...)
	case v == 0 && literal.has(field):
		return v
	case field == "Name" && v == "no": // of a restart policy
		return nil
	}
	if !value.Truthy(v) {
		return nil
	}
	return v
}

func normalMember(field string, item value.Value) value.Value {
	text, _ := item.(string)
	switch field {
	case "Binds":
		return strings.TrimSuffix(text, ":rw")
	case "CapAdd", "CapDrop":
		return strings.TrimPrefix(strings.ToUpper(text), "CAP_")
	case "Links": // which the engine writes as /target:/self/alias
		target, alias, found := strings.Cut(text, ":")
		if !found {
			alias = target
		}
		return path.Base(target) + ":" + path.Base(alias)
	}
	return item
}

func canonical(v value.Value) string {
	text, _ := value.JSON(v, value.JSONStyle{SortKeys: true}) // it came from JSON, or was sent as that
	return text
}

// overImage returns the Config that a container gets: the image's, with what was given over it.
func overImage(given, image *value.Dict) *value.Dict {
	merged := given.Copy()
	for _, field := range []string{"User", "WorkingDir", "StopSignal"} {
		if given.Get(field) == "" {
			merged.Set(field, image.Get(field))
		}
	}
	for _, field := range []string{"Labels", "ExposedPorts", "Volumes", "Healthcheck"} {
		both := image.Dict(field).Copy()
		both.Update(given.Dict(field))
		merged.Set(field, both)
	}
	if given.Get("Entrypoint") == nil {
		merged.Set("Entrypoint", image.Get("Entrypoint"))
		if !value.Truthy(given.Get("Cmd")) {
			merged.Set("Cmd", image.Get("Cmd"))
		}
	}
	variables := value.NewDict()
	for _, pair := range value.Texts(slices.Concat(value.Listify(image.Get("Env")), value.Listify(given.Get("Env")))) {
		name, _, _ := strings.Cut(pair, "=")
		variables.Set(name, pair)
	}
	environment := value.NewList()
	for _, pair := range variables.All() {
		environment.Append(pair)
	}
	merged.Set("Env", environment)
	return merged
}

// receipt is what we asked for when we made a container, and what the engine made of it, as digests by field.
// With it, a field that the engine reports in words of its own is known not to differ. Without it, the words count.
type receipt struct{ Asked, Got map[string]string }

func digest(field string, v value.Value) string {
	if v = normal(field, v); v == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(canonical(v)))
	return hex.EncodeToString(sum[:16])
}

func (e engine) receiptPath(container *value.Dict) string {
	return filepath.Join(e.env.CacheDir, "docker", filepath.Base(container.Text("Id"))+".json")
}

func (e engine) keepReceipt(container, expected *value.Dict) error {
	r := receipt{map[string]string{}, map[string]string{}}
	for section := range expected.All() {
		for key, v := range expected.Dict(section).All() {
			field := value.Str(key)
			r.Asked[field], r.Got[field] = digest(field, v), digest(field, container.Dict(section).Get(field))
		}
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(e.receiptPath(container)), 0o700); err != nil {
		return err
	}
	return store.WriteFile(e.receiptPath(container), data, 0o600)
}

// receiptOf is empty for a container that someone else made.
func (e engine) receiptOf(container *value.Dict) (r receipt) {
	data, _ := os.ReadFile(e.receiptPath(container))
	_ = json.Unmarshal(data, &r)
	return r
}

// expect returns the sections that a container of this image should have.
func expect(sections, image *value.Dict) *value.Dict {
	own := overImage(sections.Dict(ownSection), image.Dict(ownSection))
	return value.NewDict(ownSection, own, hostSection, sections.Dict(hostSection))
}

func byPodman(container *value.Dict) bool {
	isMark := func(pair string) bool { return strings.HasPrefix(pair, "container=") }
	return slices.ContainsFunc(value.Texts(value.Listify(container.Dict(ownSection).Get("Env"))), isMark)
}

// withoutImplied leaves out what an engine, or Salt, adds to a field by itself.
func withoutImplied(field string, present, wanted value.Value, container *value.Dict) value.Value {
	switch field {
	case "Env":
		return value.NewList(slices.DeleteFunc(slices.Clone(value.Listify(present)), func(pair value.Value) bool {
			name, _, _ := strings.Cut(value.Str(pair), "=")
			implied := byPodman(container) && fieldSet(" container PATH TERM HOME HOSTNAME ").has(name)
			return implied && !value.Contains(value.Listify(wanted), pair)
		})...)
	case "Volumes":
		paths, _ := present.(*value.Dict)
		asked, _ := wanted.(*value.Dict)
		paths = paths.Copy()
		for _, bind := range value.Texts(value.Listify(container.Dict(hostSection).Get("Binds"))) {
			if target := append(strings.Split(bind, ":"), "")[1]; !asked.Has(target) {
				paths.Delete(target)
			}
		}
		return paths
	}
	return present
}

// differences returns the old and the new value of each field that differs, by section.
func (r receipt) differences(container, expected *value.Dict) *value.Dict {
	all := value.NewDict()
	for section := range expected.All() {
		for key, wanted := range expected.Dict(section).All() {
			field, present := value.Str(key), container.Dict(section).Get(key)
			asked, known := r.Asked[field]
			updated := live.has(field) && r.Got[field] != digest(field, present)
			switch {
			case known && asked == digest(field, wanted) && !updated:
			case digest(field, withoutImplied(field, present, wanted, container)) == digest(field, wanted):
			case !known && chosen.has(field) && normal(field, wanted) == nil:
			default:
				change := value.NewDict(field, value.NewDict("old", present, "new", wanted))
				value.Merge(all, value.NewDict(section, change), false)
			}
		}
	}
	return all
}
