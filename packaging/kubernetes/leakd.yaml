# leakd on every node. Point `image` at your registry, then `kubectl apply -f` this file.
# Settings go in a ConfigMap named leakd, under the key leakd.conf. See docs/kubernetes.md.
# Made from the Helm chart by packaging/scripts/manifest.
apiVersion: v1
kind: Namespace
metadata:
  name: leakd
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Some clusters, such as GKE's, admit a critical pod outside kube-system only under a quota for it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: "leakd"
  namespace: "leakd"
  labels:
    app.kubernetes.io/name: leakd
    app.kubernetes.io/instance: "leakd"
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-node-critical"]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "leakd"
  namespace: "leakd"
  labels:
    app.kubernetes.io/name: leakd
    app.kubernetes.io/instance: "leakd"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: leakd
      app.kubernetes.io/instance: "leakd"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: leakd
        app.kubernetes.io/instance: "leakd"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      # Pods are named from the node's files: leakd never talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: leakd
          image: "localhost/leakd:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - watch
            # IPv4 and IPv6. Without a token, other pods get only /metrics and /healthz.
            - --listen=:9464
            - --log-format=json
          env:
            - name: LEAKD_HOST
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            # Probes need CAP_SYS_ADMIN, and the runtime's AppArmor profile hides the node's processes.
            privileged: true
            readOnlyRootFilesystem: true
          ports:
            - name: http
              containerPort: 9464
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Patient, because a node that is short of memory is slow, and needs leakd most.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          # No CPU limit: a throttled tracer leaves its probes on for longer.
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
          volumeMounts:
            - {name: state, mountPath: /var/lib/leakd}
            - {name: config, mountPath: /etc/leakd, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: container-names, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - name: state
          hostPath: {path: "/var/lib/leakd", type: DirectoryOrCreate}
        - name: config
          configMap: {name: "leakd", optional: true}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # Only the links' names are read: the logs that they lead to are not mounted.
        - name: container-names
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
