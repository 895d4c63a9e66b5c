package inventory

func proxyRows() []row {
	field := func(name string, as kind, dotted ...string) row {
		r := variable("kube_proxy_"+name, as)
		for _, each := range dotted {
			r.places = append(r.places, at(Proxy, each))
		}
		return r
	}
	return []row{
		field("mode", text, "mode").keptIfAdopted(),
		field("bind_address", text, "bindAddress").or("0.0.0.0"),
		field("healthz_bind_address", text, "healthzBindAddress").or("0.0.0.0:10256"),
		field("metrics_bind_address", text, "metricsBindAddress").or("127.0.0.1:10249"),
		field("nodeport_addresses_cidr", list, "nodePortAddresses"),
		field("nodeport_addresses", list, "nodePortAddresses"),
		field("port_range", text, "portRange"),
		field("oom_score_adj", number, "oomScoreAdj").or(-999),
		field("enable_profiling", boolean, "enableProfiling").or(false),
		field("config_sync_period", text, "configSyncPeriod").or("15m0s"),
		field("client_accept_content_types", text, "clientConnection.acceptContentTypes"),
		field("client_content_type", text, "clientConnection.contentType").or("application/vnd.kubernetes.protobuf"),
		field("client_kubeconfig", text, "clientConnection.kubeconfig").or("/var/lib/kube-proxy/kubeconfig.conf"),
		field("client_burst", number, "clientConnection.burst").or(10),
		field("client_qps", number, "clientConnection.qps").or(5),
		field("conntrack_max_per_core", number, "conntrack.maxPerCore").or(32768),
		field("conntrack_min", number, "conntrack.min").or(131072),
		field("conntrack_tcp_close_wait_timeout", text, "conntrack.tcpCloseWaitTimeout").or("1h0m0s"),
		field("conntrack_tcp_established_timeout", text, "conntrack.tcpEstablishedTimeout").or("24h0m0s"),
		field("masquerade_all", boolean, "iptables.masqueradeAll").or(false),
		field("masquerade_bit", number, "iptables.masqueradeBit").or(14),
		field("min_sync_period", text, "iptables.minSyncPeriod", "ipvs.minSyncPeriod").or("0s"),
		field("sync_period", text, "iptables.syncPeriod", "ipvs.syncPeriod").or("30s"),
		field("exclude_cidrs", list, "ipvs.excludeCIDRs"),
		field("scheduler", text, "ipvs.scheduler").or("rr"),
		field("strict_arp", boolean, "ipvs.strictARP").or(false),
		field("tcp_timeout", text, "ipvs.tcpTimeout").or("0s"),
		field("tcp_fin_timeout", text, "ipvs.tcpFinTimeout").or("0s"),
		field("udp_timeout", text, "ipvs.udpTimeout").or("0s"),
		whereWritten(field("udp_idle_timeout", text, "udpIdleTimeout").or("250ms")),
	}
}
