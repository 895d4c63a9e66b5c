package binaries

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/kuberefit/kuberefit/pkg/version"
)

const (
	defaultBaseURL = "https://dl.k8s.io"
	encodingHint   = "a password's / ? and #, and a path's @, must be percent-encoded"
)

// Source says where a release comes from. Programs that a package owns come from the node's
// own repositories, so only Version and Proxy apply to them.
type Source struct {
	Version version.Version
	// BaseURL serves release/v<version>/bin/linux/<arch>/<name>. The default is the upstream download site.
	BaseURL string
	// URLs and Checksums are by program name. A checksum is "sha256:<hex>", "sha512:<hex>" or
	// bare hex; without one, <url>.sha256 is fetched.
	URLs, Checksums map[string]string
	// LocalDir may hold <name>-<version>-<arch>, which saves the download when it matches the checksum.
	LocalDir string
	// SkipDownloads takes files from LocalDir or fails.
	SkipDownloads bool
	SkipTLSVerify bool
	Proxy         Proxy
}

func (s Source) url(name string) (*url.URL, error) {
	standard := fmt.Sprintf("%s/release/%s/bin/linux/%s/%s", strings.TrimRight(cmp.Or(s.BaseURL, defaultBaseURL), "/"), s.Version, runtime.GOARCH, name)
	address := parseURL(cmp.Or(s.URLs[name], standard))
	if address != nil && (address.Scheme == "file" || address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")) {
		return address, nil
	}
	variable := "dl_k8s_io_url"
	if s.URLs[name] != "" {
		variable = name + "_download_url"
	}
	return nil, fmt.Errorf("%s is not a valid http://, https:// or file:// address (%s)", variable, encodingHint)
}

func (s Source) localPaths(name string) []string {
	if s.LocalDir == "" {
		return nil
	}
	return []string{
		filepath.Join(s.LocalDir, name+"-"+s.Version.Bare()+"-"+runtime.GOARCH),
		filepath.Join(s.LocalDir, name+"-"+s.Version.String()+"-"+runtime.GOARCH),
	}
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

// redactedError hides the credentials in URLs that another program printed.
type redactedError struct{ error }

func (e redactedError) Error() string {
	return query.ReplaceAllString(userInfo.ReplaceAllString(e.error.Error(), "://"), "$1")
}

func (e redactedError) Unwrap() error { return e.error }
