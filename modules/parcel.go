package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// parcel is a value that one module hands to another through the controller. As one word it is neither masked nor templated on the way.
type parcel[T any] struct{ value *T }

func wrap[T any](value T) parcel[T] { return parcel[T]{&value} }

func (p parcel[T]) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(p.value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(base64.StdEncoding.EncodeToString(text))
}

func (p *parcel[T]) UnmarshalJSON(data []byte) error {
	var text []byte
	err := json.Unmarshal(data, &text)
	if err == nil {
		err = json.Unmarshal(text, &p.value)
	}
	if err != nil {
		return fmt.Errorf("it is not what another module of this release returned: %w", err)
	}
	return nil
}
