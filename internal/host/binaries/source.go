package binaries

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/kuberefit/kuberefit/internal/host/hostfs"
	"github.com/kuberefit/kuberefit/pkg/plan"
	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	defaultBaseURL = "https://dl.k8s.io"
	encodingHint   = "a password's / ? and #, and a path's @, must be percent-encoded"
)

// Source says where a release comes from. Binaries that a package owns come from the node's
// own repositories, so only Version and Proxy apply to them.
type Source struct {
	Version version.Version
	// BaseURL serves release/v<version>/bin/linux/<arch>/<name>. The default is the upstream download site.
	BaseURL string
	// URLs and Checksums are by binary name. A checksum is "sha256:<hex>", "sha512:<hex>" or
	// bare hex; without one, <url>.sha256 is fetched.
	URLs, Checksums map[string]string
	// LocalDir may hold <name>-<version>-<arch>, which saves the download when it matches the checksum.
	LocalDir string
	// PushedDir may hold the same, each with a .sha256 file, from a controller that has fetched them.
	PushedDir string
	// SkipDownloads takes files from LocalDir or fails.
	SkipDownloads bool
	SkipTLSVerify bool
	Proxy         Proxy
}

// File is one download.
type File struct {
	// Names are those under which Kubespray keeps it, the present one first.
	Names []string `json:"names"`
	URL   string   `json:"url"`
	// Checksum may be empty. Sums is then where the site publishes it, relative to URL.
	Checksum string `json:"checksum"`
	Sums     string `json:"sums"`
	// Variable is the one that gave the address.
	Variable string `json:"variable"`
}

// File returns the download of one of Kubernetes' binaries.
func (s Source) File(name string) File {
	file := File{Names: []string{name + "-" + s.Version.Bare() + "-" + runtime.GOARCH, name + "-" + s.Version.String() + "-" + runtime.GOARCH}, URL: s.URLs[name], Checksum: s.Checksums[name], Variable: name + "_download_url"}
	if file.URL == "" {
		file.URL, file.Variable = fmt.Sprintf("%s/release/%s/bin/linux/%s/%s", strings.TrimRight(cmp.Or(s.BaseURL, defaultBaseURL), "/"), s.Version, runtime.GOARCH, name), "dl_k8s_io_url"
	}
	return file
}

// Address fails for one that cannot be fetched from.
func (f File) Address() (*url.URL, error) {
	address := parseURL(f.URL)
	if address != nil && (address.Scheme == "file" || address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")) {
		return address, nil
	}
	return nil, fmt.Errorf("%s is not a valid http://, https:// or file:// address (%s)", f.Variable, encodingHint)
}

// SumsAddress returns that of the file with the checksum.
func (f File) SumsAddress(file *url.URL) *url.URL {
	address := *file
	rename := func(own string) string { return path.Join(path.Dir(own), cmp.Or(f.Sums, "*.sha256")) }
	address.Path = strings.Replace(rename(file.Path), "*", path.Base(file.Path), 1)
	if file.RawPath != "" {
		address.RawPath = strings.Replace(rename(file.RawPath), "*", path.Base(file.RawPath), 1)
	}
	return &address
}

// Shown returns the file as a plan lists it.
func (f File) Shown() plan.Download {
	shown := plan.Download{Checksum: f.Checksum}
	if address := parseURL(f.URL); address != nil {
		shown.URL = display(address)
	}
	return shown
}

// List returns files as a plan lists them, each with the site's checksum if it has no other and that can be had.
func (s Source) List(ctx context.Context, files []File) (listed []plan.Download) {
	const patience = 3 * time.Second // Staging reports a site that does not answer.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, file := range files {
		shown, nearest := file.Shown(), s.nearest(file)
		if address, err := nearest.Address(); err == nil && shown.Checksum == "" && !s.SkipDownloads {
			if sum, err := newDownloader(s).checksum(ctx, nearest, address); err == nil {
				shown.Checksum = fmt.Sprintf("sha%d:%x", 8*len(sum), []byte(sum))
			}
		}
		listed = append(listed, shown)
	}
	return listed
}

// Pushed reports whether the controller has put a file on the host.
func (s Source) Pushed(f File) bool {
	return s.PushedDir != "" && hostfs.IsRegular(filepath.Join(s.PushedDir, f.Names[0]+".sha256"))
}

// nearest prefers the controller's copy.
func (s Source) nearest(f File) File {
	if s.Pushed(f) {
		f.URL, f.Sums = (&url.URL{Scheme: "file", Path: filepath.Join(s.PushedDir, f.Names[0])}).String(), ""
	}
	return f
}

func (s Source) localPaths(f File) (paths []string) {
	for _, name := range f.Names {
		if s.LocalDir != "" {
			paths = append(paths, filepath.Join(s.LocalDir, name))
		}
	}
	return paths
}

// parseURL takes a user name and password as people type them, and a vault value's last line break, as Ansible does.
// It returns nil for a bad address, since url.Parse's error would quote the password.
func parseURL(text string) *url.URL {
	text = strings.TrimSpace(strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(text))
	login := loginPart.FindStringSubmatch(text)
	if login != nil {
		text = login[1] + text[len(login[0]):]
	}
	address, err := url.Parse(text)
	// A later "@" ends a password with a slash in it, which would be taken for a host and a path, and shown.
	if err != nil || strings.Contains(text, "@") {
		return nil
	}
	if login != nil {
		user, password, _ := strings.Cut(login[2], ":")
		address.User = url.UserPassword(decoded(user), decoded(password))
	}
	return address
}

func decoded(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// display leaves out the parts of an address that can hold credentials.
func display(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

var (
	loginPart = regexp.MustCompile(`^(\w+://)([^/?#]*)@`)
	userInfo  = regexp.MustCompile(`://[^/\s]+@`)
	query     = regexp.MustCompile(`(://[^\s?]+)\?\S+`)
)

// redactedError hides the credentials in URLs that another binary printed.
type redactedError struct{ error }

func (e redactedError) Error() string {
	return query.ReplaceAllString(userInfo.ReplaceAllString(e.error.Error(), "://"), "$1")
}

func (e redactedError) Unwrap() error { return e.error }
