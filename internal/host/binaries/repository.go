package binaries

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/version"
)

var (
	perMinorURL    = regexp.MustCompile(`(\w+:/\S*/v1\.)(\d+)(/(?:deb|rpm)\b)`)
	upstreamLayout = regexp.MustCompile(`(?i)/core(:|%3a)?/(stable|prerelease)(:|%3a)?/v1\.$`)
	blankLines     = regexp.MustCompile(`\n[ \t\r]*\n`)
	stanzaDisabled = regexp.MustCompile(`(?im)^Enabled:\s*(no|false|off|0)\s*$`)
	repoSection    = regexp.MustCompile(`(?m)^\[`)
	repoID         = regexp.MustCompile(`^\[([^]\n]+)\]`)
	dnfVariable    = regexp.MustCompile(`\$\{?\w+\}?`)
)

// repositoryFile is an apt source list, one-line or deb822, or a yum repo file.
type repositoryFile struct {
	path     string
	original string
	// entries add up to the file's text. Each is switched on or off as a whole.
	entries []string
}

type repositoryFiles []repositoryFile

func readRepositories(patterns ...string) (repositoryFiles, error) {
	var files repositoryFiles
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !hostfs.IsRegular(path) }) {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files = append(files, repositoryFile{path: path, original: string(text), entries: splitEntries(path, string(text))})
		}
	}
	return files, nil
}

func splitEntries(path, text string) []string {
	separator := blankLines
	if filepath.Ext(path) == ".repo" {
		separator = repoSection
	}
	var entries []string
	start := 0
	for _, match := range separator.FindAllStringIndex(text, -1) {
		entries, start = append(entries, text[start:match[0]]), match[0]
	}
	return append(entries, text[start:])
}

// retarget points the newest Kubernetes repository at the target's minor, unless one is there
// already: naming a repository twice is an error to apt.
func (files repositoryFiles) retarget(target version.Version, binaries []Binary) {
	if slices.ContainsFunc(binaries, func(p Binary) bool { return !ofKubernetes(p.Name) }) {
		return
	}
	newest, present := 0, false
	files.edit(func(entry string) string {
		return replaceMinors(entry, target, binaries, func(minor int) int {
			newest, present = max(newest, minor), present || minor == target.Minor()
			return minor
		})
	})
	files.edit(func(entry string) string {
		return replaceMinors(entry, target, binaries, func(minor int) int {
			if minor == newest && !present {
				return target.Minor()
			}
			return minor
		})
	})
}

// serving returns a pattern for the id of each yum repository of the target's minor.
func (files repositoryFiles) serving(target version.Version) (ids []string) {
	files.edit(func(entry string) string {
		return replaceMinors(entry, target, nil, func(minor int) int {
			if id := repoID.FindStringSubmatch(entry); id != nil && minor == target.Minor() {
				ids = append(ids, dnfVariable.ReplaceAllString(id[1], "*"))
			}
			return minor
		})
	})
	return slices.Compact(ids)
}

func (files repositoryFiles) edit(change func(entry string) string) {
	for _, file := range files {
		for i, entry := range file.entries {
			if !stanzaDisabled.MatchString(entry) {
				file.entries[i] = change(entry)
			}
		}
	}
}

// replaceMinors maps the minor in each Kubernetes repository URL outside comments. A mirror with a
// layout of its own is known by naming the installed or the target minor. CRI-O's repositories
// look the same, and are not ours to move.
func replaceMinors(entry string, target version.Version, binaries []Binary, replace func(minor int) int) string {
	var result strings.Builder
	for line := range strings.Lines(entry) {
		active := line[:strings.Index(line+"#", "#")]
		result.WriteString(perMinorURL.ReplaceAllStringFunc(active, func(address string) string {
			parts := perMinorURL.FindStringSubmatch(address)
			minor, _ := strconv.Atoi(parts[2])
			inUse := minor == target.Minor() || slices.ContainsFunc(binaries, func(p Binary) bool { return p.Version.Minor() == minor })
			runtime := strings.Contains(address, "cri-o") || strings.Contains(address, "crio")
			if upstreamLayout.MatchString(parts[1]) || inUse && !runtime {
				return parts[1] + strconv.Itoa(replace(minor)) + parts[3]
			}
			return address
		}))
		result.WriteString(line[len(active):])
	}
	return result.String()
}

// copyTo replaces dir by private copies of the files, in their order.
func (files repositoryFiles) copyTo(dir string) error {
	if err := emptyDir(dir); err != nil {
		return err
	}
	for i, file := range files {
		name := fmt.Sprintf("%03d-%s", i, filepath.Base(file.path))
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(file.entries, "")), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// save writes the files that changed back to where they came from.
func (files repositoryFiles) save() error {
	for _, file := range files {
		if text := strings.Join(file.entries, ""); text != file.original {
			if err := hostfs.Write(file.path, []byte(text), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// packageVersion spells a version as packages do, where "~" sorts a pre-release before its release.
func packageVersion(v version.Version) string { return strings.Replace(v.Bare(), "-", "~", 1) }
