package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
)

// A desired state holds the inventory's secrets and a backup the cluster's keys, and with -vvv Ansible prints a module's raw answer. It never prints the options, which bring the key.

func sealer(key string) cipher.AEAD {
	digest := sha256.Sum256([]byte(key))
	// Neither fails for a key of this length.
	block, _ := aes.NewCipher(digest[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func seal(key string, value any) (parcel[[]byte], error) {
	text, err := json.Marshal(value)
	return wrap(sealer(key).Seal(nil, nil, text, nil)), err
}

func unseal(key string, sealed parcel[[]byte], into any) error {
	if sealed.value == nil {
		return nil
	}
	text, err := sealer(key).Open(nil, nil, *sealed.value, nil)
	if err != nil {
		return errors.New("an option is not what another module returned for this key")
	}
	return json.Unmarshal(text, into)
}
