package preflight

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/command"
	"github.com/kuberefit/kuberefit/internal/host/kubeletconf"
)

const askLimit = 30 * time.Second

var (
	unknownFlag    = regexp.MustCompile(`(?:unknown flag: --|flag provided but not defined: -)([\w.-]+)`)
	badValue       = regexp.MustCompile(`invalid (?:argument|value) ".*" for (?:"(?:-\w, )?--|flag -)([\w.-]+)`)
	badGate        = regexp.MustCompile(`unrecognized feature gate: (\w+)|cannot set feature gate (\w+) to \w+, feature is locked`)
	unknownSetting = regexp.MustCompile(`(?:unrecognized feature gate: |cannot set feature gate |unknown field \\?"|has no field )([\w.]*\w)`)
	pluginList     = regexp.MustCompile(`Comma-delimited list of admission plugins: ([\w, ]+)`)
)

// complaint is something on a command line that a binary does not take.
type complaint struct {
	// subject is the flag with its dashes, or the gate or plugin.
	subject, text string
}

// ask has the real binary parse a command line, once more for each complaint. stop makes it exit before it does anything.
func ask(ctx context.Context, path string, args []string, stop string) ([]complaint, error) {
	// The kubelet expands these in a pod's command.
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.Contains(arg, "$(") })
	var complaints []complaint
	for {
		output, err := run(ctx, path, append(slices.Clone(args), stop)...)
		if err != nil {
			return complaints, err
		}
		var next complaint
		next, args = complaintIn(output, args)
		if next.subject == "" || slices.Contains(complaints, next) {
			return complaints, nil
		}
		complaints = append(complaints, next)
	}
}

// complaintIn returns the one in a binary's output, if any, and the arguments without its cause.
func complaintIn(output string, args []string) (complaint, []string) {
	if match := badGate.FindStringSubmatch(output); match != nil {
		gate := match[1] + match[2]
		return complaint{gate, map[bool]string{true: "has no feature gate ", false: "has locked the feature gate "}[match[1] != ""] + gate}, withoutGate(args, gate)
	}
	if match := unknownFlag.FindStringSubmatch(output); match != nil {
		return complaint{"--" + match[1], "has no flag --" + match[1]}, withoutFlag(args, match[1])
	}
	if match := badValue.FindStringSubmatch(output); match != nil {
		return complaint{"--" + match[1], "does not take the value of --" + match[1]}, withoutFlag(args, match[1])
	}
	return complaint{}, args
}

// run fails only if the binary did not run to its end.
func run(ctx context.Context, path string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	output, err := command.Command{Path: path, Args: args, Env: []string{}}.Run(ctx)
	if output.Code >= 0 {
		err = nil
	}
	return output.Stderr + output.Stdout, err
}

func withoutFlag(args []string, name string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		switch {
		case args[i] == "--"+name && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
		case args[i] != "--"+name && !strings.HasPrefix(args[i], "--"+name+"="):
			kept = append(kept, args[i])
		}
	}
	return kept
}

func withoutGate(args []string, gate string) []string {
	var kept []string
	for _, arg := range args {
		if list, isGates := strings.CutPrefix(arg, "--feature-gates="); isGates {
			arg = "--feature-gates=" + kubeletconf.WithoutGate(list, gate)
		}
		kept = append(kept, arg)
	}
	return kept
}

// unknownPlugins holds the admission plugins to the list in the API server's help, since it only checks them when it really starts.
func unknownPlugins(ctx context.Context, path string, flags map[string]string) ([]complaint, error) {
	help, err := run(ctx, path, "--help")
	known := pluginList.FindStringSubmatch(strings.Join(strings.Fields(help), " "))
	var complaints []complaint
	for _, flag := range []string{"enable-admission-plugins", "disable-admission-plugins"} {
		for plugin := range strings.SplitSeq(flags[flag], ",") {
			if known != nil && plugin != "" && !slices.Contains(strings.Split(known[1], ", "), plugin) {
				complaints = append(complaints, complaint{plugin, "has no admission plugin " + plugin})
			}
		}
	}
	return complaints, err
}
