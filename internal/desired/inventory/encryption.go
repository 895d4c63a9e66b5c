package inventory

import (
	"cmp"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	atrest "github.com/kuberefit/kuberefit/internal/desired/encryption"
	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

const (
	encryptionSwitch = "kube_encrypt_secret_data"
	keyLength        = 32
)

func encryptionRows() []row {
	return []row{rule(switchEncryption, "[Encryption at rest](../encryption-and-authentication.md#encryption-at-rest). Another token or algorithm rotates the key. It is never switched off, earlier keys stay for reading, and resources are only added. "+
		"Without a token, a new key is derived from the cluster's `sa.key`.", encryptionSwitch, "kube_encrypt_token", "kube_encryption_algorithm", "kube_encryption_resources")}
}

func switchEncryption(b *builder) {
	flag := sideFileFlags[encryption]
	switch {
	case b.isOn(encryptionSwitch):
		b.want(flag, merge.Want{Variable: encryptionSwitch, Value: b.certDir() + "/secrets_encryption.yaml", Mode: merge.Fill, Undo: merge.Never})
	case b.isOff(encryptionSwitch) && b.present(flag) != nil && b.mapping("kube_kubeadm_apiserver_extra_args")["encryption-provider-config"] == nil:
		b.warn("%s is false, and encryption stays on: stored data could not be read without it", encryptionSwitch)
	}
}

// completeEncryption wants a wish in place of the file's content, so that the node's keys never pass through the controller.
func (b *builder) completeEncryption() {
	if !b.isOn(encryptionSwitch) {
		return
	}
	wish, token := atrest.Wish{Provider: b.text("kube_encryption_algorithm"), Resources: b.texts("kube_encryption_resources")}, b.text("kube_encrypt_token")
	file := b.fileOf(encryption)
	isKMS := merge.At("resources").First().Key("providers").First().Key("kms").Get(b.read(file)) != nil
	switch {
	case isKMS:
		if token != "" {
			b.warn("kube_encrypt_token has no effect, since %s encrypts with a KMS plugin", file.File())
		}
	case !slices.Contains([]string{"", "secretbox", "aescbc", "aesgcm"}, wish.Provider):
		b.fail(fmt.Errorf("kube_encryption_algorithm must be secretbox, aescbc or aesgcm, not %q", wish.Provider))
	case token != "" && len(token) != keyLength && (wish.Provider == "secretbox" || wish.Provider == "" && b.read(file) == nil || len(token) != 16 && len(token) != 24):
		b.fail(fmt.Errorf("kube_encrypt_token must have %d characters, not %d", keyLength, len(token)))
	default:
		wish.Secret = base64.StdEncoding.EncodeToString([]byte(token))
	}
	text, _ := json.Marshal(wish) // Strings always encode.
	variable := encryptionSwitch
	if token != "" && b.read(file) != nil {
		variable = "kube_encrypt_token"
	}
	b.want(at(file, ""), merge.Want{Variable: variable, Value: string(text), Mode: merge.Set, Undo: merge.Never})
}

// withKeys turns that wish into the file's content.
func (b *builder) withKeys(doc Doc, wants []merge.Want, present any) []merge.Want {
	wants = slices.Clone(wants)
	for i, want := range wants {
		var wish atrest.Wish
		if want.Variable != encryptionSwitch && want.Variable != "kube_encrypt_token" || json.Unmarshal([]byte(merge.Text(want.Value)), &wish) != nil {
			continue
		}
		config, err := atrest.From(present)
		if err != nil {
			b.fail(fmt.Errorf("%s: %w", doc.File(), err))
		}
		wanted := config.Granting(wish, b.derivedKey)
		if wants[i].Value = present; wanted != config {
			wants[i].Value = wanted.Tree()
		}
		keys, _ := json.Marshal(wanted.Keys()) // They came from JSON.
		digest := sha256.Sum256(keys)
		b.outcome.KeyDigest = hex.EncodeToString(digest[:4])
	}
	return wants
}

// derivedKey is the same on every control-plane node and in every run. It is printable, since Kubespray reads a node's key back as text.
func (b *builder) derivedKey() string {
	seed, errSeed := fs.ReadFile(b.site.Files, strings.TrimPrefix(b.certDir(), "/")+"/sa.key")
	key, err := hkdf.Key(sha256.New, seed, nil, "kuberefit encryption at rest", keyLength)
	if err := cmp.Or(errSeed, err); err != nil {
		b.fail(fmt.Errorf("derive a key for %s: %w", encryptionSwitch, err))
		return ""
	}
	return base64.StdEncoding.EncodeToString(base64.StdEncoding.AppendEncode(nil, key)[:keyLength])
}
