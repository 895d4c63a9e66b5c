package binaries

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"
)

const (
	downloadAttempts = 4
	checksumFileSize = 16 << 10
)

// downloader fetches files over HTTP. It bounds silence, not total time, so a slow link still gets through.
type downloader struct {
	client     *http.Client
	stallLimit time.Duration
	firstDelay time.Duration
}

func newDownloader(source Source) downloader {
	transport := &http.Transport{
		Proxy:           source.Proxy.chooser(),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: source.SkipTLSVerify, RootCAs: source.Proxy.roots()},
		// A retry should get a new connection, and with it perhaps another backend.
		DisableKeepAlives: true,
	}
	return downloader{client: &http.Client{Transport: transport}, stallLimit: time.Minute, firstDelay: time.Second}
}

// checksum fetches the digest that is published beside a file.
func (d downloader) checksum(ctx context.Context, f File, file *url.URL) (checksum, error) {
	address := *f.SumsAddress(file)
	var text []byte
	err := d.get(ctx, &address, func(body io.Reader) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, checksumFileSize))
		return err
	})
	if errors.Is(err, statusError(http.StatusNotFound)) {
		return nil, fmt.Errorf("the download site lacks this version or its checksum file: %w", err)
	}
	if err != nil {
		return nil, err
	}
	// sha256sum's format has the file name after the digest. A list of several may be wrapped in a signature.
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if len(words) == 0 || f.Sums != "" && len(words) > 1 && path.Base(strings.TrimPrefix(words[1], "*")) != path.Base(file.Path) {
			continue
		}
		if sum, err := parseChecksum(words[0]); err == nil {
			return sum, nil
		}
	}
	return nil, fmt.Errorf("%s does not hold a checksum", display(&address))
}

// get hands the body to consume, from its start at every attempt.
func (d downloader) get(ctx context.Context, address *url.URL, consume func(io.Reader) error) error {
	for attempt := 1; ; attempt++ {
		err := d.getOnce(ctx, address, consume)
		switch {
		case err == nil:
			return nil
		case !transient(err):
			return fmt.Errorf("download %s: %w", display(address), err)
		case attempt == downloadAttempts:
			return fmt.Errorf("download %s, %d attempts: %w", display(address), attempt, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("download %s: %w", display(address), context.Cause(ctx))
		case <-time.After(d.firstDelay << (attempt - 1)):
		}
	}
}

func (d downloader) getOnce(ctx context.Context, address *url.URL, consume func(io.Reader) error) error {
	if address.Scheme == "file" {
		file, err := os.Open(address.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		return consume(file)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.stallLimit, func() { cancel(fmt.Errorf("the server sent nothing for %s", d.stallLimit)) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return withoutURL(err)
	}
	// As a header the login follows a redirect within the site, and to no other.
	if password, isSet := address.User.Password(); isSet {
		request.SetBasicAuth(address.User.Username(), password)
	}
	response, err := d.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return statusError(response.StatusCode)
	}
	return consume(progressReader{response.Body, func() { watchdog.Reset(d.stallLimit) }})
}

// withoutURL drops net/http's copy of the address, whose user name or query may be a token.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func transient(err error) bool {
	if status, ok := errors.AsType[statusError](err); ok {
		return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
	var untrusted *tls.CertificateVerificationError
	var disk *fs.PathError
	return !errors.As(err, &untrusted) && !errors.As(err, &disk)
}

type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

type progressReader struct {
	reader   io.Reader
	progress func()
}

func (r progressReader) Read(buffer []byte) (int, error) {
	r.progress()
	return r.reader.Read(buffer)
}
