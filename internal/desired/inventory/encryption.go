package inventory

import (
	"bytes"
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

	"github.com/kuberefit/kuberefit/internal/desired/merge"
)

// Encryption only ever grows: without a key, a provider or a resource that it once had, stored data cannot be read.
const encryptionSwitch = "kube_encrypt_secret_data"

const keyLength = 32

func encryptionRows() []row {
	return []row{rule(switchEncryption, "Encryption at rest. It is never switched off, a key or provider in the file is never replaced, and resources are only added. "+
		"Without a token, the key is derived from the cluster's `sa.key`.", encryptionSwitch, "kube_encrypt_token", "kube_encryption_algorithm", "kube_encryption_resources")}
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

func (b *builder) completeEncryption() {
	if !b.isOn(encryptionSwitch) {
		return
	}
	file := b.fileOf(encryption)
	present, first := b.read(file), merge.At("resources").First()
	provider, resources := cmp.Or(b.text("kube_encryption_algorithm"), "secretbox"), b.texts("kube_encryption_resources")
	if present == nil {
		keys := map[string]any{"keys": []any{map[string]any{"name": "key", "secret": b.newKey(provider)}}}
		content := first.Key("providers").Set(typed(serverConfigGroup+"v1", "EncryptionConfiguration"), []any{map[string]any{provider: keys}, map[string]any{"identity": map[string]any{}}})
		b.want(at(file, ""), merge.Want{Variable: encryptionSwitch, Value: content, Mode: merge.Fill, Undo: merge.Never})
		if resources == nil {
			resources = []string{"secrets"}
		}
	} else if b.isSet("kube_encryption_algorithm") && first.Key("providers").First().Key(provider).Get(present) == nil {
		b.warn("kube_encryption_algorithm is %s, and %s keeps its provider: changing it means rotating the key and rewriting the data", provider, file.File())
	}
	if b.present(sideFileFlags[encryption]) == nil {
		b.warn("%s: until every API server has restarted, those that have not cannot read what the others write; data that is stored already is encrypted when it is next written", encryptionSwitch)
	}
	groups, _ := merge.At("resources").Get(present).([]any)
	for _, resource := range resources {
		if !slices.ContainsFunc(groups, func(group any) bool { return merge.At("resources").Member(resource).Get(group) != nil }) {
			b.want(place{file, first.Key("resources").Member(resource)}, merge.Want{Variable: "kube_encryption_resources", Value: true, Mode: merge.Set, Undo: merge.Never})
		}
	}
}

// derivedKey stands for a key that the node derives, and that therefore never passes through the controller.
const derivedKey = "derived from sa.key"

func (b *builder) newKey(provider string) string {
	if !slices.Contains([]string{"secretbox", "aescbc", "aesgcm"}, provider) {
		b.fail(fmt.Errorf("kube_encryption_algorithm must be secretbox, aescbc or aesgcm, not %q", provider))
	}
	token := b.text("kube_encrypt_token")
	if token == "" {
		return derivedKey
	}
	if len(token) != keyLength && (provider == "secretbox" || len(token) != 16 && len(token) != 24) {
		b.fail(fmt.Errorf("kube_encrypt_token must have %d characters, not %d", keyLength, len(token)))
	}
	return base64.StdEncoding.EncodeToString([]byte(token))
}

// withDerivedKey puts in a key that is the same on every control-plane node and in every run.
// It is printable, since Kubespray reads a node's key back as text.
func (b *builder) withDerivedKey(wants []merge.Want) []merge.Want {
	wants = slices.Clone(wants)
	for i, want := range wants {
		text, _ := json.Marshal(want.Value) // It came from JSON and the table.
		if want.Variable != encryptionSwitch || !bytes.Contains(text, []byte(derivedKey)) {
			continue
		}
		seed, err := fs.ReadFile(b.site.Files, strings.TrimPrefix(b.certDir(), "/")+"/sa.key")
		var key []byte
		if err == nil {
			key, err = hkdf.Key(sha256.New, seed, nil, "kuberefit encryption at rest", keyLength)
		}
		if err == nil {
			printable := base64.StdEncoding.AppendEncode(nil, key)[:keyLength]
			wants[i].Value = nil
			err = json.Unmarshal(bytes.ReplaceAll(text, []byte(derivedKey), base64.StdEncoding.AppendEncode(nil, printable)), &wants[i].Value)
		}
		if err != nil {
			b.fail(fmt.Errorf("derive a key for %s: %w", encryptionSwitch, err))
		}
	}
	return wants
}

func (b *builder) digestKeys() {
	if result, isMerged := b.outcome.Documents[b.fileOf(encryption)]; isMerged || b.isOn(encryptionSwitch) {
		if !isMerged {
			result.After = b.read(b.fileOf(encryption))
		}
		providers, _ := json.Marshal(merge.At("resources").First().Key("providers").Get(result.After)) // It came from JSON.
		digest := sha256.Sum256(providers)
		b.outcome.KeyDigest = hex.EncodeToString(digest[:4])
	}
}
