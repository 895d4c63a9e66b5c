package rollout

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/kuberefit/kuberefit/internal/host/cri"
	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	kubeVersion  = "kube_version"
	mostPackages = 3
)

// changeWriter lists what steps change. A setting that is also stored in a ConfigMap or a file is listed where it takes effect.
type changeWriter struct {
	medium
	elsewhere changeIndex
	// version is the one that the steps lead to.
	version version.Version
}

// describe returns the lines below a step, and the names of the changes that a screen has no room for.
func (w changeWriter) describe(f *foldedStep) (lines, unshown []string) {
	if f.steps[0].Action == plan.Stage {
		return w.describeStage(f), nil
	}
	var paths tally
	variants, values := map[string]*tally{}, map[string]config.Change{}
	for _, step := range f.steps {
		for _, change := range step.Changes {
			if name, listed := w.listed(step, change); !listed {
				unshown = append(unshown, name)
				continue
			}
			if variants[change.Path] == nil {
				variants[change.Path] = &tally{}
			}
			paths.add(change.Path, step.Node)
			variants[change.Path].add(change.String(), step.Node)
			values[change.String()] = change
		}
	}
	all := f.nodes()
	for i, setting := range paths.keys {
		if w.medium == onScreen && f.steps[0].Action == plan.UpgradePackages && i == mostPackages && len(paths.keys) > i+1 {
			return append(lines, fmt.Sprintf("and %d more packages", len(paths.keys)-i)), nil
		}
		own := variants[setting]
		for _, key := range own.keys {
			written := w.writeChange(values[key])
			if where := among(withoutRepeats(own.nodes[key]), all, w.medium); where != "" {
				written[0] = "on " + where + ": " + written[0]
			}
			if lines = append(lines, written...); w.medium == onScreen && len(own.keys) > mostVariants {
				lines[len(lines)-1] += ", and other values on " + counted(len(paths.nodes[setting])-len(own.nodes[key]), "node")
				break
			}
		}
	}
	return lines, withoutRepeats(unshown)
}

// listed reports whether a change gets a line. One that does not may have a short name to mention it by.
func (w changeWriter) listed(step plan.Step, change config.Change) (name string, listed bool) {
	if w.elsewhere.has(step, change) {
		return "", false
	}
	if w.medium == inDocument {
		return "", true
	}
	// Every upgrade has these. A new kubeadm also respells probes and ports, and each volume takes several lines.
	switch field, _, _ := strings.Cut(strings.TrimPrefix(change.Path, "spec."), "."); {
	case step.Action == plan.WriteConfigFile, step.Action == plan.UpgradeApply, step.Action == plan.InstallTools:
		return "", false
	case change.Path == "image" && cri.Tag(change.After) == w.version.String() && repository(change.Before) == repository(change.After):
		return "image", false
	case step.Action != plan.Restart:
	case strings.HasSuffix(field, "Probe"):
		return "probes", false
	case field == "ports":
		return field, false
	case field == "volumes" || field == "volumeMounts":
		return "volumes", false
	}
	return "", true
}

func repository(image string) string { return strings.TrimSuffix(image, cri.Tag(image)) }

// describeStage gives a screen the names and the sites, and a document every address and checksum.
func (w changeWriter) describeStage(f *foldedStep) (lines []string) {
	var whole, files, images tally
	for _, step := range f.steps {
		for _, file := range step.Downloads {
			whole.add(strings.TrimSpace(file.URL+" "+file.Checksum), step.Node)
			address, _, _ := strings.Cut(file.URL, "?")
			files.add(site.FindString(address), path.Base(address))
		}
		for _, image := range step.Images {
			whole.add(image, step.Node)
			images.add(path.Dir(image), strings.TrimSuffix(repository(path.Base(image)), ":"))
		}
	}
	if all := f.nodes(); w.medium == inDocument {
		for _, key := range whole.keys {
			if where := among(withoutRepeats(whole.nodes[key]), all, w.medium); where != "" {
				key += " on " + where
			}
			lines = append(lines, key)
		}
		return lines
	}
	for _, from := range files.keys {
		lines = append(lines, "files from "+from+": "+strings.Join(withoutRepeats(files.nodes[from]), ", "))
	}
	for _, from := range images.keys {
		lines = append(lines, strings.Replace("images from "+from+": ", " from .:", ":", 1)+strings.Join(withoutRepeats(images.nodes[from]), ", "))
	}
	return lines
}

var site = regexp.MustCompile(`^\w+://[^/]*`)

// changeIndex has, for each setting, how near to taking effect the nearest step that changes it is.
type changeIndex map[[2]string]int

// nearness is least for the node's copy of kubeadm's configuration, which follows the ConfigMap, which the components follow.
func nearness(step plan.Step) int {
	switch step.Action {
	case plan.WriteConfigFile:
		return 0
	case plan.UploadConfig:
		return 1
	}
	return 2
}

func indexChanges(steps []plan.Step) changeIndex {
	index := changeIndex{}
	for _, step := range steps {
		for _, change := range step.Changes {
			byValue, byVariable := keysOf(change)
			for _, key := range [][2]string{byValue, byVariable} {
				index[key] = max(index[key], nearness(step))
			}
		}
	}
	return index
}

// has reports whether a change only stores what another step shows.
func (c changeIndex) has(step plan.Step, change config.Change) bool {
	byValue, byVariable := keysOf(change)
	if change.Source == "" {
		return c[byValue] > nearness(step)
	}
	return c[byVariable] > nearness(step)
}

var volumeName = regexp.MustCompile(`(?:^|\.)(?:extraVolumes|volumeMounts)\.([^.]+)`)

// keysOf names a setting alike in kubeadm's configuration and in a manifest, and pairs that with its new value and with its variable.
func keysOf(change config.Change) (byValue, byVariable [2]string) {
	name := strings.TrimPrefix(change.Path[strings.LastIndex(change.Path, ".")+1:], "--")
	switch volume := volumeName.FindStringSubmatch(change.Path); {
	case volume != nil:
		name = "volume " + volume[1]
	case change.Items || strings.HasSuffix(name, "ertSANs"):
		name = "certificate names"
	case name == "imageTag" || name == "imageRepository":
		name = "image"
	}
	return [2]string{name, "to " + change.After}, [2]string{name, "for " + change.Source}
}
