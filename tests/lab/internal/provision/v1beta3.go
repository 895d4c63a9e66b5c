package provision

import (
	"bytes"

	"sigs.k8s.io/yaml"
)

// toV1beta3 respells kubeadm's documents for a kubeadm before 1.31. It shares no code with the conversion under test.
func toV1beta3(file []byte) ([]byte, error) {
	const separator = "\n---\n"
	var documents [][]byte
	for text := range bytes.SplitSeq(file, []byte(separator)) {
		if bytes.HasPrefix(text, []byte("apiVersion: kubeadm.k8s.io/v1beta4")) {
			var fields map[string]any
			err := yaml.Unmarshal(text, &fields)
			if err == nil && fields["kind"] == "UpgradeConfiguration" {
				continue
			}
			if err == nil {
				fields["apiVersion"] = "kubeadm.k8s.io/v1beta3"
				respell(fields)
				text, err = yaml.Marshal(fields)
			}
			if err != nil {
				return nil, err
			}
		}
		documents = append(documents, text)
	}
	return bytes.Join(documents, []byte(separator)), nil
}

func respell(fields map[string]any) {
	for _, newer := range []string{"imagePullSerial", "certificateValidityPeriod", "caCertificateValidityPeriod", "encryptionAlgorithm", "disabled"} {
		delete(fields, newer)
	}
	if list, ok := fields["extraArgs"].([]any); ok {
		args := map[string]any{}
		for _, item := range list {
			arg := item.(map[string]any)
			args[arg["name"].(string)] = arg["value"]
		}
		fields["extraArgs"] = args
	}
	for _, value := range fields {
		if inner, ok := value.(map[string]any); ok {
			respell(inner)
		}
	}
}
