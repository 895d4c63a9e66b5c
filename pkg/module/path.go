package module

import (
	"cmp"
	"os"
	"os/user"
	"regexp"
	"strings"
)

var variableReference = regexp.MustCompile(`\$(\w+|\{[^}]*\})`)

// expandPath does what Python's expandvars and expanduser do, which leave an unknown variable or user as it is written.
func expandPath(path string) string {
	path = variableReference.ReplaceAllStringFunc(path, func(reference string) string {
		if value, isSet := os.LookupEnv(strings.Trim(reference, "${}")); isSet {
			return value
		}
		return reference
	})
	first, _, _ := strings.Cut(path, "/")
	if name, isHome := strings.CutPrefix(first, "~"); isHome {
		if home := homeOf(name); home != "" {
			return cmp.Or(strings.TrimRight(home, "/")+path[len(first):], "/")
		}
	}
	return path
}

func homeOf(name string) string {
	if home := os.Getenv("HOME"); name == "" && home != "" {
		return home
	}
	account, err := user.Current()
	if name != "" {
		account, err = user.Lookup(name)
	}
	if err != nil {
		return ""
	}
	return account.HomeDir
}
