package kubeadm

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Usage is what kubeadm's help says about one command.
type Usage struct {
	help string
}

var subcommandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z0-9-]*) +\S`)

// Usage checks that a command exists and does work of its own. kubeadm answers both mistakes with its help and exit code 0.
func (t *Tool) Usage(ctx context.Context, words ...string) (Usage, error) {
	output, err := t.run(ctx, nil, append(slices.Clone(words), "--help")...)
	if err != nil {
		return Usage{}, err
	}
	_, listing, isGroup := strings.Cut(output.Stdout, "Available Commands:\n")
	listing, _, _ = strings.Cut(listing, "\n\n")
	var choices []string
	for _, match := range subcommandLine.FindAllStringSubmatch(listing, -1) {
		choices = append(choices, match[1])
	}
	name := strings.Join(words, " ")
	exists := regexp.MustCompile(`Usage:\n  kubeadm ` + regexp.QuoteMeta(name) + `( |\n)`).MatchString(output.Stdout)
	switch {
	case !exists && isGroup:
		return Usage{}, fmt.Errorf("kubeadm %s has no `%s`; the choices at that point are %s", t.Version, name, strings.Join(choices, ", "))
	case !exists:
		return Usage{}, fmt.Errorf("kubeadm %s has no `%s`", t.Version, name)
	case isGroup:
		return Usage{}, fmt.Errorf("`kubeadm %s` needs one of these after it: %s", name, strings.Join(choices, ", "))
	}
	return Usage{output.Stdout}, nil
}

// Takes reports whether the command has a flag.
func (u Usage) Takes(flag string) bool {
	return regexp.MustCompile(`(?m)^ +(-\w, )?--` + regexp.QuoteMeta(flag) + ` `).MatchString(u.help)
}
