package binaries

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"
)

// checksum is a SHA-256 or SHA-512 digest. Nil accepts any file.
type checksum []byte

func parseChecksum(text string) (checksum, error) {
	algorithm, digits, named := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	if !named {
		digits = algorithm
	}
	sum, err := hex.DecodeString(digits)
	actual := map[int]string{sha256.Size: "sha256", sha512.Size: "sha512"}[len(sum)]
	if err != nil || actual == "" || named && algorithm != actual {
		return nil, errors.New(`the checksum is neither "sha256:" with 64 hex digits nor "sha512:" with 128`)
	}
	return sum, nil
}

func (c checksum) verify(path string) error {
	if c == nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	digest := c.newHash()
	if _, err := io.Copy(digest, file); err != nil {
		return err
	}
	if got := digest.Sum(nil); !bytes.Equal(got, c) {
		return fmt.Errorf("checksum mismatch: got %x, expected %x", got, []byte(c))
	}
	return nil
}

func (c checksum) newHash() hash.Hash {
	if len(c) == sha512.Size {
		return sha512.New()
	}
	return sha256.New()
}
