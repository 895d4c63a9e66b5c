package kubeadm

import (
	"regexp"
	"slices"

	"github.com/kuberefit/kuberefit/pkg/config"
	"github.com/kuberefit/kuberefit/pkg/mask"
)

// Conceal keeps a configuration's secrets out of the tool's output and errors. The tool's own methods call it for theirs.
func (t *Tool) Conceal(file config.File) {
	for _, document := range file {
		t.secrets = append(t.secrets, mask.Find(document.Get())...)
	}
	slices.Sort(t.secrets)
	t.secrets = slices.Compact(t.secrets)
}

// kubeadm prints the whole of a patch that it cannot read or apply, and of a document that it cannot decode.
// A dry run also prints each file and object that it would write.
var quotations = []*regexp.Regexp{
	regexp.MustCompile(`(?s)((?:could not convert patch to JSON|could not split patches for data|could not apply the following patch[^\n]*):)\n.*\n(: [^\n]*)`),
	regexp.MustCompile(`(map:|not identical:) (?:map)?\[.*\]()`),
	regexp.MustCompile(`(?s)(failed to decode) (?:\{|apiVersion:).*( into runtime\.Object)`),
	regexp.MustCompile(`(\[dryrun\] (?:Would write file[^\n]*content|Attached (?:object|patch)[^\n]*):)(?:\n[^\[\n].*)+()`),
}

func (t *Tool) masked(output string) string {
	for _, quotation := range quotations {
		output = quotation.ReplaceAllString(output, "$1 "+mask.Hidden+"$2")
	}
	return mask.Text(output, t.secrets...)
}
