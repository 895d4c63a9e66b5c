package kubeletconf

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kuberefit/kuberefit/internal/desired/merge"
	"github.com/kuberefit/kuberefit/internal/host/envfile"
)

// KubeadmFlags is the environment file that kubeadm writes when a node joins.
const KubeadmFlags = "/var/lib/kubelet/kubeadm-flags.env"

// Flag is one occurrence of a flag. A word that is no flag, which the kubelet refuses, has no name.
type Flag struct {
	Name, Value string
	words       []envfile.Word
}

// String returns the flag as one argument.
func (f Flag) String() string {
	if f.Name == "" {
		return f.Value
	}
	return "--" + f.Name + "=" + f.Value
}

// IsKubeadms reports whether the flag is in kubeadm's file.
func (f Flag) IsKubeadms() bool { return isKubeadms(f.words[0].Path) }

func isKubeadms(path string) bool { return filepath.Base(path) == filepath.Base(KubeadmFlags) }

// CommandLine is the one that the kubelet gets when it next starts.
type CommandLine struct{ envfile.Unit }

// Flags reads it as the kubelet's flag parser does.
func (c CommandLine) Flags() []Flag {
	var flags []Flag
	for words := c.Words(); len(words) > 0; {
		word := words[0].Text
		flag, hasValue := Flag{Value: word, words: words[:1]}, true
		if long, is := strings.CutPrefix(word, "--"); is && long != "" {
			flag.Name, flag.Value, hasValue = strings.Cut(long, "=")
			flag.Name = FlagName(flag.Name)
		} else if level, is := strings.CutPrefix(word, "-v"); is {
			flag.Name, flag.Value, hasValue = "v", strings.TrimPrefix(level, "="), level != ""
		}
		switch {
		case hasValue:
		// A flag before another is a boolean that is newer than the table.
		case facts[flag.Name].kind == boolean || len(words) == 1 || strings.HasPrefix(words[1].Text, "--"):
			flag.Value = "true"
		default:
			flag.Value, flag.words = words[1].Text, words[:2]
		}
		flags, words = append(flags, flag), words[len(flag.words):]
	}
	return flags
}

func (c CommandLine) occurrences(name string) []Flag {
	return slices.DeleteFunc(c.Flags(), func(flag Flag) bool { return flag.Name != name })
}

func valuesOf(flags []Flag) []string {
	var values []string
	for _, flag := range flags {
		values = append(values, flag.Value)
	}
	return values
}

// Last returns a flag's last value, or "".
func (c CommandLine) Last(name string) string {
	all := append([]string{""}, valuesOf(c.occurrences(name))...)
	return all[len(all)-1]
}

// variable returns the one that is meant for the operator's flags, or "".
func (c CommandLine) variable() string {
	for _, arg := range slices.Backward(c.Args) {
		if arg == "$KUBELET_ARGS" || arg == "$KUBELET_EXTRA_ARGS" {
			return arg[1:]
		}
	}
	return ""
}

// home returns the operator's environment file, or "".
func (c CommandLine) home() string {
	for _, file := range slices.Backward(c.Files) {
		if !isKubeadms(file.Path) {
			return file.Path
		}
	}
	return ""
}

// Settable returns the flags that [CommandLine.SetFlag] decides on. Of one that adds up, those are only the values in the
// operator's variable, so that the others stay.
func (c CommandLine) Settable() []Flag {
	return slices.DeleteFunc(c.Flags(), func(flag Flag) bool {
		return flag.Name == "" || Accumulates(flag.Name) && flag.words[0].Variable != c.variable()
	})
}

// SetFlag gives a flag these values with the least change of text, and with none removes it.
func (c CommandLine) SetFlag(name string, values ...string) (CommandLine, error) {
	name = FlagName(name)
	present := slices.DeleteFunc(c.Settable(), func(flag Flag) bool { return flag.Name != name })
	have := valuesOf(present)
	same := func(a, b string) bool { return merge.Same(a, b) }
	if Accumulates(name) {
		// One edit moves the words after it, so each is followed by another look.
		var i int
		for i < min(len(have), len(values)) && same(have[i], values[i]) {
			i++
		}
		var err error
		switch {
		case i == len(have) && i == len(values):
			return c, nil
		case i == len(have):
			c, err = c.add(Flag{Name: name, Value: values[i]})
		case len(have) > len(values):
			c, err = c.remove(present[i])
		default:
			c, err = c.replace(present[i], values[i])
		}
		if err != nil {
			return c, err
		}
		return c.SetFlag(name, values...)
	}
	if len(values) == 0 {
		return c.remove(present...)
	}
	wanted := values[len(values)-1]
	switch {
	case len(have) > 0 && same(have[len(have)-1], wanted):
		return c, nil
	case len(values) < len(have) && slices.EqualFunc(have[:len(values)], values, same):
		return c.remove(present[len(values):]...)
	case len(have) > 0 && (present[len(have)-1].words[0].Path == c.home() || !c.overrides(present[len(have)-1])):
		return c.replace(present[len(have)-1], wanted)
	}
	return c.add(Flag{Name: name, Value: wanted})
}

// overrides reports whether a flag that is added would come after this one, and in another variable.
func (c CommandLine) overrides(flag Flag) bool {
	own := slices.Index(c.Args, "$"+c.variable())
	after := CommandLine{c.Unit}
	after.Args = c.Args[max(own, 0):]
	return own >= 0 && c.home() != "" && len(after.occurrences(flag.Name)) == 0
}

func (c CommandLine) add(flag Flag) (edited CommandLine, err error) {
	if c.variable() == "" || c.home() == "" {
		return c, fmt.Errorf("--%s cannot be added: the kubelet's unit takes neither $KUBELET_ARGS nor $KUBELET_EXTRA_ARGS from an EnvironmentFile", flag.Name)
	}
	own := slices.DeleteFunc(c.Flags(), func(other Flag) bool { return other.words[0].Variable != c.variable() })
	if len(own) == 0 {
		edited.Unit, err = c.Append(c.home(), c.variable(), flag.String())
		return edited, err
	}
	switch last := own[len(own)-1]; {
	case !last.words[len(last.words)-1].Open:
		edited.Unit, err = c.Append(c.home(), c.variable(), flag.String())
	case last.Name != flag.Name:
		edited.Unit, err = c.Insert(c.home(), last.words[0], flag.String())
	default: // The new value must come after the open one, so that is closed first.
		if edited, err = c.replace(last, last.Value); err == nil {
			return edited.add(flag)
		}
	}
	return edited, err
}

var errInUnit = errors.New("it is written in the ExecStart of the kubelet's unit; take it out with `systemctl edit kubelet`")

func (c CommandLine) replace(flag Flag, value string) (edited CommandLine, err error) {
	if len(flag.words) == 2 && strings.HasPrefix(value, "--") { // As a word of its own it would look like a flag.
		if c, err = c.remove(Flag{Name: flag.Name, words: flag.words[1:]}); err != nil {
			return c, err
		}
		flag.words = flag.words[:1]
	}
	word, text := flag.words[len(flag.words)-1], value
	if len(flag.words) == 1 {
		text = Flag{Name: flag.Name, Value: value}.String()
	}
	if err = errInUnit; word.Variable != "" {
		edited.Unit, err = c.Replace(c.home(), word, text)
	}
	if err != nil {
		return c, fmt.Errorf("--%s cannot be changed: %w", flag.Name, err)
	}
	return edited, nil
}

// remove works backwards, so that the words before an edit keep their places.
func (c CommandLine) remove(flags ...Flag) (CommandLine, error) {
	for _, flag := range slices.Backward(flags) {
		for _, word := range slices.Backward(flag.words) {
			err := errInUnit
			if word.Variable != "" {
				c.Unit, err = c.Remove(c.home(), word)
			}
			if err != nil {
				return c, fmt.Errorf("--%s cannot be removed: %w", flag.Name, err)
			}
		}
	}
	return c, nil
}

// WithoutGate returns a value of --feature-gates without one gate.
func WithoutGate(value, gate string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(value, ","), func(item string) bool {
		name, _, _ := strings.Cut(item, "=")
		return strings.TrimSpace(name) == gate
	}), ",")
}

func (c CommandLine) removeGate(gate string) (_ CommandLine, err error) {
	for _, flag := range slices.Backward(c.occurrences("feature-gates")) {
		switch rest := WithoutGate(flag.Value, gate); {
		case err != nil || rest == flag.Value:
		case rest == "":
			c, err = c.remove(flag)
		default:
			c, err = c.replace(flag, rest)
		}
	}
	return c, err
}
