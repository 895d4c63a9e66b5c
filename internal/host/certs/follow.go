package certs

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"

	"github.com/kuberefit/kuberefit/internal/cluster/kube"
	"github.com/kuberefit/kuberefit/internal/host/hostfs"
)

// Follow gives a copy of a kubeconfig the original's present credential, in place of an older one of the same user
// and cluster. The rest of the copy stays as it is, and so does a file that is no such copy.
func Follow(original, copied string) error {
	text, err := os.ReadFile(copied)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	current, errCurrent := FromKubeconfig(original)
	source, errSource := kube.LoadKubeconfig(original)
	if err := cmp.Or(err, errCurrent, errSource); err != nil {
		return err
	}
	kubeconfig, _ := kube.LoadKubeconfig(copied)
	if kubeconfig == nil {
		return nil
	}
	renewed, updated := source.AuthInfos[source.Contexts[source.CurrentContext].AuthInfo], text
	for _, user := range kubeconfig.AuthInfos {
		old, _ := fromPEM(copied, user.ClientCertificateData)
		if old == nil || old.Equal(current) || isNewer(old, current) || len(user.ClientKeyData) == 0 ||
			old.Subject.CommonName != current.Subject.CommonName || !bytes.Equal(old.AuthorityKeyId, current.AuthorityKeyId) {
			continue
		}
		updated = replaceEncoded(replaceEncoded(updated, user.ClientCertificateData, renewed.ClientCertificateData), user.ClientKeyData, renewed.ClientKeyData)
	}
	if bytes.Equal(updated, text) {
		return nil
	}
	return hostfs.Write(copied, updated, 0o600)
}

// isNewer needs both dates: the start may be the CA's, and the end comes sooner once the validity is shortened.
func isNewer(a, b *x509.Certificate) bool {
	return a.NotAfter.After(b.NotAfter) && !a.NotBefore.Before(b.NotBefore)
}

func replaceEncoded(text, old, renewed []byte) []byte {
	return bytes.ReplaceAll(text, base64.StdEncoding.AppendEncode(nil, old), base64.StdEncoding.AppendEncode(nil, renewed))
}
