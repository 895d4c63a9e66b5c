package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"

	"github.com/kuberefit/kuberefit/internal/desired/inventory"
)

// A desired state holds the inventory's secrets, and with -vvv Ansible prints a module's raw answer. It never prints the options, which bring the key.

func sealer(key string) cipher.AEAD {
	digest := sha256.Sum256([]byte(key))
	// Neither fails for a key of this length.
	block, _ := aes.NewCipher(digest[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func seal(key string, desired inventory.Host) (parcel[[]byte], error) {
	text, err := json.Marshal(desired)
	return wrap(sealer(key).Seal(nil, nil, text, nil)), err
}

func unseal(key string, sealed []byte) (desired inventory.Host, err error) {
	text, err := sealer(key).Open(nil, nil, sealed, nil)
	if err != nil {
		return desired, errors.New("desired is not what node_observe returned for this key")
	}
	err = json.Unmarshal(text, &desired)
	return desired, err
}
