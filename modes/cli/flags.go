package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"salt/state/source"
	"salt/state/value"
)

// text declares a flag that takes a value. names are separated by spaces, the long one first.
func text(into *string, names, usage string) cli.Flag {
	all := strings.Fields(names)
	return &cli.StringFlag{Name: all[0], Aliases: all[1:], Usage: usage, Destination: into, Value: *into}
}

// toggle declares a flag that takes none.
func toggle(into *bool, names, usage string) cli.Flag {
	all := strings.Fields(names)
	return &cli.BoolFlag{Name: all[0], Aliases: all[1:], Usage: usage, Destination: into, DisableDefaultText: true}
}

// parsed declares a flag whose value set reads. It may be given more than once.
func parsed(names, usage string, set func(string) error) cli.Flag {
	all := strings.Fields(names)
	return &cli.GenericFlag{Name: all[0], Aliases: all[1:], Usage: usage, Value: &setter{set: set}}
}

type setter struct{ set func(string) error }

// Set passes over the empty text that the library feeds to a flag's aliases.
func (s *setter) Set(text string) error {
	if text == "" {
		return nil
	}
	return s.set(text)
}
func (s *setter) String() string { return "" }

func count(into *int, names, usage string) cli.Flag {
	return parsed(names, usage, func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 {
			return fmt.Errorf("give a whole number above 0")
		}
		return nil
	})
}

// duration declares a flag that takes seconds, or a time with a unit such as 10m or 2d.
func duration(into *time.Duration, names, usage string) cli.Flag {
	return parsed(names, usage, func(text string) error {
		number, unit := text, time.Second
		if days, ok := strings.CutSuffix(text, "d"); ok {
			number, unit = days, 24*time.Hour
		}
		n, err := strconv.ParseFloat(number, 64)
		if err == nil && n >= 0 && n*float64(unit) < math.MaxInt64/4 {
			*into = time.Duration(n * float64(unit))
		} else if *into, err = time.ParseDuration(text); err != nil || *into < 0 {
			return fmt.Errorf("give seconds, or a time such as 90s, 10m or 2h")
		}
		return nil
	})
}

// positive is duration for a time that cannot be 0.
func positive(into *time.Duration, names, usage string) cli.Flag {
	read := duration(into, names, usage).(*cli.GenericFlag).Value
	return parsed(names, usage, func(text string) error {
		if err := read.Set(text); err != nil || *into > 0 {
			return err
		}
		return fmt.Errorf("give a time above 0")
	})
}

// given declares a flag whose text stays None unless it is given.
func given(into *value.Value, names, usage string) cli.Flag {
	return parsed(names, usage, func(text string) error {
		*into = text
		return nil
	})
}

func takesValue(flag cli.Flag) bool { return flag.(cli.DocGenerationFlag).TakesValue() }

func flagNamed(known []cli.Flag, name string) cli.Flag {
	if i := slices.IndexFunc(known, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) }); i >= 0 {
		return known[i]
	}
	return nil
}

// lastValue looks for a flag, by its first name, among those that sortArguments returned.
func lastValue(flags []string, name string) (text string, given bool) {
	for _, flag := range slices.Backward(flags) {
		if spelling, text, _ := strings.Cut(flag, "="); spelling == "--"+name {
			return text, true
		}
	}
	return "", false
}

// sortArguments reads args as Python's optparse does: flags may stand anywhere
// before "--", short ones may be joined, and long ones shortened. It returns the
// flags in the one spelling that the library reads reliably, and the other words.
func sortArguments(known []cli.Flag, args []string) (flags, words []string, err error) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return flags, append(words, args[i+1:]...), nil
		}
		if len(arg) < 2 || arg[0] != '-' {
			words = append(words, arg)
			continue
		}
		for arg != "" {
			flag, attached, hasValue, err := nextFlag(known, &arg)
			if err != nil {
				return nil, nil, err
			}
			spelling := "--" + flag.Names()[0]
			if takesValue(flag) && !hasValue && i+1 < len(args) {
				i++
				attached = args[i]
			}
			switch {
			case !takesValue(flag) && hasValue:
				return nil, nil, fmt.Errorf("%s takes no value", spelling)
			case !takesValue(flag):
				flags = append(flags, spelling)
			case attached == "":
				// A script's unset variable must not turn a batch or a subset into the whole fleet.
				return nil, nil, fmt.Errorf("%s needs a value", spelling)
			default:
				flags = append(flags, spelling+"="+attached)
			}
		}
	}
	return flags, words, nil
}

// nextFlag takes the first flag off arg, leaving any short ones that are joined to it.
func nextFlag(known []cli.Flag, arg *string) (flag cli.Flag, attached string, hasValue bool, err error) {
	if long, ok := strings.CutPrefix(*arg, "--"); ok {
		long, attached, hasValue = strings.Cut(long, "=")
		*arg = ""
		flag, err = longFlag(known, long)
		return flag, attached, hasValue, err
	}
	letter, rest := (*arg)[1:2], (*arg)[2:]
	if flag = flagNamed(known, letter); flag == nil {
		return nil, "", false, fmt.Errorf("no such option: -%s; put -- before an argument that starts with a dash", letter)
	}
	if *arg = ""; rest != "" && !takesValue(flag) {
		if rest[0] == '-' {
			return nil, "", false, fmt.Errorf("no such option: -%s%s", letter, rest)
		}
		*arg, rest = "-"+rest, ""
	}
	return flag, rest, rest != "", nil
}

func longFlag(known []cli.Flag, name string) (cli.Flag, error) {
	var candidates []cli.Flag
	var matching, all []string
	for _, flag := range known {
		for _, full := range flag.Names() {
			if len(full) == 1 {
				continue
			}
			if all = append(all, "--"+full); full == name {
				return flag, nil
			}
			if strings.HasPrefix(full, name) && !slices.Contains(candidates, flag) {
				candidates, matching = append(candidates, flag), append(matching, "--"+full)
			}
		}
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	if len(candidates) > 1 {
		return nil, fmt.Errorf("ambiguous option: --%s (%s?)", name, strings.Join(matching, ", "))
	}
	return nil, fmt.Errorf("no such option: --%s.%s", name, source.Suggestion("--"+name, all))
}

func flagHelp(flags []cli.Flag) string {
	help := "\nOptions:\n"
	for _, flag := range flags {
		if names, usage, _ := strings.Cut(flag.String(), "\t"); usage != "" {
			if len(names) > 34 {
				names += "\n" + strings.Repeat(" ", 36)
			}
			help += fmt.Sprintf("  %-34s  %s\n", names, usage)
		}
	}
	return help
}
