# shellcheck shell=bash
# A single-node Kubernetes cluster inside the guest. Its addresses are from the ranges reserved for
# documentation, and the guest has no network card.
NODE_ADDRESS=192.0.2.1
CLUSTER=/run/cluster
export KUBECONFIG=$CLUSTER/kubeconfig

start_component() {
	systemd-run --unit "$1" -p Restart=always -p RestartSec=3 -E GOGC=400 "$(command -v "$1")" "${@:2}"
}

write_cluster_files() {
	local token
	token=$(openssl rand -hex 16)
	mkdir -p "$CLUSTER" /etc/cni/net.d
	echo "$token,admin,admin,system:masters" >"$CLUSTER/tokens"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=guest \
		-addext subjectAltName=IP:127.0.0.1,DNS:guest -keyout "$CLUSTER/key" -out "$CLUSTER/certificate"
	cat >"$KUBECONFIG" <<-END
		{"apiVersion": "v1", "kind": "Config", "current-context": "guest",
		 "clusters": [{"name": "guest", "cluster":
		   {"server": "https://127.0.0.1:6443", "certificate-authority": "$CLUSTER/certificate"}}],
		 "users": [{"name": "admin", "user": {"token": "$token"}}],
		 "contexts": [{"name": "guest", "context": {"cluster": "guest", "user": "admin"}}]}
	END
	cat >"$CLUSTER/kubelet" <<-END
		{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		 "address": "127.0.0.1", "cgroupDriver": "systemd", "failSwapOn": false,
		 "tlsCertFile": "$CLUSTER/certificate", "tlsPrivateKeyFile": "$CLUSTER/key",
		 "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
		 "authorization": {"mode": "AlwaysAllow"},
		 "runtimeRequestTimeout": "10m", "nodeStatusUpdateFrequency": "30s",
		 "makeIPTablesUtilChains": false, "localStorageCapacityIsolation": false}
	END
	cat >/etc/cni/net.d/pods.conflist <<-END
		{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam":
		  {"type": "host-local", "subnet": "198.51.100.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
	END
	cat >/etc/containerd/config.toml <<-END
		version = 2
		root = "/var/tmp/containerd"
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/pause:test"
		cni.bin_dir = "/usr/lib/cni"
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
		options.SystemdCgroup = true
	END
}

# start_cluster IMAGE_ARCHIVE...
start_cluster() {
	local archive controller=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
	write_cluster_files
	ip address add "$NODE_ADDRESS/32" dev lo
	# One thing at a time: an API server that starts too slowly gives up.
	systemctl restart containerd
	for archive; do
		wait_for ctr --namespace k8s.io images import "$archive"
	done
	start_component etcd --data-dir "$CLUSTER/etcd" --heartbeat-interval 1000 --election-timeout 10000
	start_component kube-apiserver --etcd-servers http://127.0.0.1:2379 --allow-privileged \
		--request-timeout 5m --etcd-healthcheck-timeout 60s --etcd-readycheck-timeout 60s \
		--bind-address 127.0.0.1 --advertise-address "$NODE_ADDRESS" \
		--service-cluster-ip-range 203.0.113.0/24 --kubelet-preferred-address-types Hostname \
		--token-auth-file "$CLUSTER/tokens" --enable-priority-and-fairness=false --watch-cache=false \
		--tls-cert-file "$CLUSTER/certificate" --tls-private-key-file "$CLUSTER/key" \
		--service-account-issuer guest --service-account-key-file "$CLUSTER/certificate" \
		--service-account-signing-key-file "$CLUSTER/key"
	wait_for kubectl get --raw /readyz
	start_component kube-controller-manager "${controller[@]}" --node-monitor-grace-period 10m \
		--controllers daemonset,serviceaccount,nodelifecycle
	start_component kube-scheduler "${controller[@]}"
	start_component kubelet --kubeconfig "$KUBECONFIG" --config "$CLUSTER/kubelet" \
		--root-dir /var/tmp/kubelet --node-ip "$NODE_ADDRESS"
	wait_for kubectl wait --for condition=Ready node/guest --timeout 60s
}
