package inventory

func tracingRows() []row {
	const dir = configDir + "/tracing"
	return switchedBy("kube_apiserver_tracing", sideFileFlags[tracing]).over(
		fixed(sideFileFlags[tracing], dir+"/apiserver-tracing.yaml"),
		mounted("tracing", dir, "DirectoryOrCreate"),
		skeleton(tracing, typed(serverConfigGroup+"v1beta1", "TracingConfiguration")),
		variable("kube_apiserver_tracing_endpoint", text, at(tracing, "endpoint")).bringing("[::]:4317").keptIfAdopted(),
		variable("kube_apiserver_tracing_sampling_rate_per_million", number, at(tracing, "samplingRatePerMillion")).bringing(100).keptIfAdopted(),
	)
}
