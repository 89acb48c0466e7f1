package docker

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"salt/state/proc"
	"salt/state/value"
)

// A converter turns an argument, in any form that Salt documents, into the API's form.
type converter func(value.Value) (value.Value, error)

// items reads a list, or one text with commas.
func items(v value.Value) []value.Value {
	text, isText := v.(string)
	if !isText {
		return value.Listify(v)
	}
	var all []value.Value
	for item := range strings.SplitSeq(text, ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}

func toTexts(v value.Value) (value.Value, error) { return value.Strings(value.Texts(items(v))), nil }

func toWords(v value.Value) (value.Value, error) {
	if words, isList := value.Items(v); isList {
		return value.Strings(value.Texts(words)), nil
	}
	words, err := proc.Split(value.Str(v))
	return value.Strings(words), err
}

// pairs reads a dict, a list of dicts, or texts of a key, a separator and a value. A key alone has None.
func pairs(v value.Value, separator string) *value.Dict {
	all := value.NewDict()
	for _, item := range items(v) {
		if dict, ok := item.(*value.Dict); ok {
			all.Update(dict)
		} else if key, text, found := strings.Cut(value.Str(item), separator); found {
			all.Set(strings.TrimSpace(key), strings.TrimSpace(text))
		} else {
			all.Set(key, nil)
		}
	}
	return all
}

func toMap(v value.Value) (value.Value, error) {
	given, texts := pairs(v, "="), value.NewDict()
	for key := range given.All() {
		texts.Set(value.Str(key), given.Text(key))
	}
	return texts, nil
}

func toJoined(separator string) converter {
	return func(v value.Value) (value.Value, error) {
		joined := value.NewList()
		for key, item := range pairs(v, separator).All() {
			if item == nil {
				joined.Append(value.Str(key))
			} else {
				joined.Append(value.Str(key) + separator + value.Str(item))
			}
		}
		return joined, nil
	}
}

func toBytes(v value.Value) (value.Value, error) {
	text := strings.TrimSuffix(strings.ToLower(value.Str(v)), "b")
	digits := strings.TrimRight(text, "kmgt")
	n, err := strconv.ParseFloat(digits, 64)
	if unit := text[len(digits):]; unit != "" {
		n *= math.Pow(1024, float64(1+strings.Index("kmgt", unit)))
	}
	if err != nil || len(text) > len(digits)+1 || math.IsNaN(n) || n < -1 || n > 1<<62 {
		return nil, fmt.Errorf("%s is not a size such as 512m", value.Repr(v))
	}
	return int(n), nil
}

// each converts the items that are not dicts, which are in the API's form already.
func each(v value.Value, convert func(string) (value.Value, error)) (value.Value, error) {
	all := value.NewList()
	for _, item := range items(v) {
		if _, isDict := item.(*value.Dict); !isDict {
			var err error
			if item, err = convert(value.Str(item)); err != nil {
				return nil, err
			}
		}
		all.Append(item)
	}
	return all, nil
}

func toDeviceNumbers(key string) converter {
	return func(v value.Value) (value.Value, error) {
		return each(v, func(item string) (value.Value, error) {
			path, text, _ := strings.Cut(item, ":")
			n, err := toBytes(text)
			return value.NewDict("Path", path, key, n), err
		})
	}
}

func toDevices(v value.Value) (value.Value, error) {
	return each(v, func(item string) (value.Value, error) {
		parts := append(strings.Split(item, ":"), "", "")
		return value.NewDict("PathOnHost", parts[0], "PathInContainer", cmp.Or(parts[1], parts[0]),
			"CgroupPermissions", cmp.Or(parts[2], "rwm")), nil
	})
}

func toUlimits(v value.Value) (value.Value, error) {
	return each(v, func(item string) (value.Value, error) {
		name, limits, _ := strings.Cut(item, "=")
		low, high, _ := strings.Cut(limits, ":")
		soft, notSoft := strconv.Atoi(low)
		hard, notHard := strconv.Atoi(cmp.Or(high, low))
		if notSoft != nil || notHard != nil {
			return nil, fmt.Errorf("'%s' is not of the form NAME=SOFT[:HARD]", item)
		}
		return value.NewDict("Name", name, "Soft", soft, "Hard", hard), nil
	})
}

func toRestartPolicy(v value.Value) (value.Value, error) {
	if _, isDict := v.(*value.Dict); isDict {
		return v, nil
	}
	if v == false { // as YAML reads no
		v = "no"
	}
	name, count, _ := strings.Cut(strings.Join(value.Texts(value.Listify(v)), ","), ":")
	retries, err := strconv.Atoi(cmp.Or(count, "0"))
	if err != nil {
		return nil, fmt.Errorf("%s is not of the form POLICY[:RETRIES]", value.Repr(v))
	}
	return value.NewDict("Name", name, "MaximumRetryCount", retries), nil
}

func toHealthcheck(v value.Value) (value.Value, error) {
	fields := map[string]string{
		"test": "Test", "interval": "Interval", "timeout": "Timeout", "retries": "Retries",
		"startperiod": "StartPeriod", "startinterval": "StartInterval",
	}
	check := value.NewDict()
	for key, setting := range pairs(v, "=").All() {
		field := fields[strings.ToLower(strings.ReplaceAll(value.Str(key), "_", ""))]
		if field == "" {
			return nil, fmt.Errorf("'%v' is none of test, interval, timeout, retries and start_period", key)
		}
		if command, isText := setting.(string); isText && field == "Test" {
			setting = value.NewList("CMD-SHELL", command)
		}
		check.Set(field, setting)
	}
	return check, nil
}

func toPaths(v value.Value) (value.Value, error) {
	paths := value.NewDict()
	for _, path := range value.Texts(items(v)) {
		if !strings.HasPrefix(path, "/") || strings.Contains(path, ":") {
			return nil, fmt.Errorf("'%s' is not an absolute path; HOST:CONTAINER belongs in binds", path)
		}
		paths.Set(path, value.NewDict())
	}
	return paths, nil
}

func toBinds(v value.Value) (value.Value, error) {
	binds := value.NewList()
	for _, item := range items(v) {
		dict, isDict := item.(*value.Dict)
		if !isDict {
			binds.Append(value.Str(item))
		}
		for source, target := range dict.All() {
			if details, ok := target.(*value.Dict); ok {
				mode := cmp.Or(details.Text("mode"), "rw")
				if value.Truthy(details.Get("ro")) {
					mode = "ro"
				}
				target = details.Text("bind") + ":" + mode
			}
			binds.Append(value.Str(source) + ":" + value.Str(target))
		}
	}
	return binds, nil
}

// portRange reads 80 or 8000-8009.
func portRange(text string) (ports []string, err error) {
	from, to, _ := strings.Cut(text, "-")
	first, notFirst := strconv.ParseUint(from, 10, 16)
	last, notLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
	if notFirst != nil || notLast != nil || last < first {
		return nil, fmt.Errorf("'%s' is not a port or a range of ports", text)
	}
	for port := first; port <= last; port++ {
		ports = append(ports, strconv.FormatUint(port, 10))
	}
	return ports, nil
}

// containerPorts reads the same with any protocol, and returns such as 80/tcp.
func containerPorts(text string) ([]string, error) {
	numbers, protocol, _ := strings.Cut(text, "/")
	ports, err := portRange(numbers)
	for i := range ports {
		ports[i] += "/" + strings.ToLower(cmp.Or(protocol, "tcp"))
	}
	return ports, err
}

func toPorts(v value.Value) (value.Value, error) {
	exposed := value.NewDict()
	for _, item := range value.Texts(items(v)) {
		ports, err := containerPorts(item)
		if err != nil {
			return nil, err
		}
		for _, port := range ports {
			exposed.Set(port, value.NewDict())
		}
	}
	return exposed, nil
}

// bindingTexts also reads docker-py's dict, from the container's port to a port, [address, port] or a list of those.
func bindingTexts(v value.Value) (texts []string) {
	for _, item := range items(v) {
		dict, isDict := item.(*value.Dict)
		if !isDict {
			texts = append(texts, value.Str(item))
		}
		for port, given := range dict.All() {
			hosts := value.Listify(given)
			if len(hosts) == 0 {
				hosts = []value.Value{""}
			} else if address, _ := hosts[0].(string); strings.ContainsAny(address, ".:") {
				hosts = []value.Value{given}
			}
			for _, host := range hosts {
				parts := value.Texts(value.Listify(host))
				if details, ok := host.(*value.Dict); ok {
					parts = []string{details.Text("HostIp"), details.Text("HostPort")}
				} else if len(parts) == 1 && strings.Count(parts[0], ".") == 3 && !strings.Contains(parts[0], ":") {
					parts = append(parts, "")
				}
				texts = append(texts, strings.Join(append(parts, value.Str(port)), ":"))
			}
		}
	}
	return texts
}

func cutLast(text string) (before, last string) {
	colon := strings.LastIndexByte(text, ':')
	return text[:max(colon, 0)], text[colon+1:]
}

func toBindings(v value.Value) (value.Value, error) {
	bindings := value.NewDict()
	for _, text := range bindingTexts(v) {
		rest, last := cutLast(text)
		address, host := cutLast(rest)
		inside, err := containerPorts(last)
		outside := make([]string, len(inside))
		if host != "" && err == nil {
			outside, err = portRange(host)
		}
		if err != nil {
			return nil, err
		}
		if len(outside) != len(inside) {
			return nil, fmt.Errorf("the ranges of '%s' are not of one length", text)
		}
		for i, port := range inside {
			binding := value.NewDict("HostIp", strings.Trim(address, "[]"), "HostPort", outside[i])
			bindings.Set(port, value.NewList(append(value.Listify(bindings.Get(port)), binding)...))
		}
	}
	return bindings, nil
}
