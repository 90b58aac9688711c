{{- include "etcd.validate" . -}}
{{- $name := include "etcd.name" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- with .Values.firstOrdinal }}
  ordinals: {start: {{ int . }}}
  {{- end }}
  serviceName: {{ $name }}-peers
  # No member is Ready without a quorum, so starting them one by one would deadlock.
  podManagementPolicy: Parallel
  minReadySeconds: {{ int .Values.minReadySeconds }}
  selector:
    matchLabels: {{- include "etcd.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "etcd.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: etcd
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ .Values.usher.kubeApi }}
      # A Service named etcd would add ETCD_* variables, which etcd takes for settings.
      enableServiceLinks: false
      # A member that is scaled away before it has left can cost quorum, so its hook gets time.
      terminationGracePeriodSeconds: 120
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- include "etcd.podOptions" . | nindent 6 }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else if eq .Values.antiAffinity "required" }}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "etcd.selector" . | nindent 18 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "etcd.selector" . | nindent 20 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "etcd.selector" . | nindent 14 }}
        {{- end }}
      {{- if .Values.usher.image }}
      initContainers:
        - name: install
          image: {{ .Values.usher.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [install, /opt/etcd-usher]
          # The same as etcd's, which costs nothing and keeps the pod's QoS class.
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: usher, mountPath: /opt/etcd-usher}
      {{- end }}
      containers:
        - name: etcd
          image: {{ .Values.etcd.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [etcd-usher, start, --, etcd]
          args:
            - --data-dir=/var/lib/etcd/data
            {{- if .Values.metrics.enabled }}
            - --listen-metrics-urls=http://0.0.0.0:{{ .Values.metrics.etcdPort }}
            {{- end }}
            {{- range $flag, $value := .Values.etcd.flags }}
            {{- if not (kindIs "invalid" $value) }}
            - {{ printf "--%s=%s" $flag (include "etcd.flagValue" $value) | quote }}
            {{- end }}
            {{- end }}
          envFrom:
            - configMapRef: {name: {{ $name }}-founding}
          env:
            {{- if .Values.usher.image }}
            - {name: PATH, value: "/opt/etcd-usher:/usr/local/bin:/usr/bin:/bin"}
            {{- end }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: USHER_SERVICE, value: {{ include "etcd.peers" . }}}
            - {name: USHER_FIRST_ORDINAL, value: {{ int .Values.firstOrdinal | quote }}}
            - {name: USHER_KUBE_API, value: {{ quote .Values.usher.kubeApi }}}
            - {name: USHER_PRUNE_AFTER, value: {{ quote .Values.usher.pruneAfter }}}
            - {name: USHER_LOG_FORMAT, value: {{ .Values.usher.logFormat }}}
            - {name: USHER_PROBE_TIMEOUT, value: 2s}
            - {name: USHER_PRESTOP_TIMEOUT, value: 100s}
            {{- with .Values.defragAbove }}
            - {name: USHER_DEFRAG_ABOVE, value: {{ quote . }}}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - {name: USHER_METRICS_PORT, value: {{ quote .Values.metrics.usherPort }}}
            {{- end }}
            {{- if .Values.restore.enabled }}
            - {name: USHER_RESTORE_FROM, value: {{ printf "/snapshots/%s" .Values.restore.path | clean | replace "$" "$$" | quote }}}
            - {name: USHER_RESTORE_OPTIONAL, value: {{ quote .Values.restore.optional }}}
            {{- end }}
            {{- if .Values.auth.enabled }}
            - {name: USHER_ENABLE_AUTH, value: "true"}
            {{- end }}
            {{- if .Values.tls.enabled }}
            - {name: ETCD_CERT_FILE, value: /etc/etcd/tls/tls.crt}
            - {name: ETCD_KEY_FILE, value: /etc/etcd/tls/tls.key}
            - {name: ETCD_TRUSTED_CA_FILE, value: /etc/etcd/tls/ca.crt}
            - {name: ETCD_CLIENT_CERT_AUTH, value: "true"}
            - {name: ETCD_PEER_CERT_FILE, value: /etc/etcd/peer-tls/tls.crt}
            - {name: ETCD_PEER_KEY_FILE, value: /etc/etcd/peer-tls/tls.key}
            - {name: ETCD_PEER_TRUSTED_CA_FILE, value: /etc/etcd/peer-tls/ca.crt}
            - {name: ETCD_PEER_CLIENT_CERT_AUTH, value: "true"}
            {{- end }}
            {{- include "etcd.clientEnv" . | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            {{- if .Values.metrics.enabled }}
            - {name: etcd-metrics, containerPort: {{ .Values.metrics.etcdPort }}}
            - {name: usher-metrics, containerPort: {{ .Values.metrics.usherPort }}}
            {{- end }}
          lifecycle:
            preStop:
              exec: {command: [etcd-usher, prestop]}
          readinessProbe:
            exec: {command: [etcd-usher, probe, ready]}
            periodSeconds: 3
            timeoutSeconds: 3
          # This passes while a member waits or loads its data, so there is no startup probe.
          # It is patient, because a restart makes things worse for a member that is short of CPU.
          livenessProbe:
            exec: {command: [etcd-usher, probe, live, --probe-timeout=12s]}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 5
            terminationGracePeriodSeconds: 30
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            {{- if .Values.usher.image }}
            - {name: usher, mountPath: /opt/etcd-usher, readOnly: true}
            {{- end }}
            {{- if .Values.restore.enabled }}
            - {name: snapshots, mountPath: /snapshots, readOnly: true}
            {{- end }}
            {{- include "etcd.clientMounts" . | nindent 12 }}
            {{- if .Values.tls.enabled }}
            - {name: peer-tls, mountPath: /etc/etcd/peer-tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if .Values.usher.image }}
        - name: usher
          emptyDir: {}
        {{- end }}
        {{- if ne .Values.storage.type "claim" }}
        - name: data
          emptyDir:
            sizeLimit: {{ .Values.storage.size }}
            {{- if eq .Values.storage.type "memory" }}
            medium: Memory
            {{- end }}
        {{- end }}
        {{- if .Values.restore.enabled }}
        - name: snapshots
          {{- .Values.restore.volume | default .Values.snapshot.volume | toYaml | nindent 10 }}
        {{- end }}
        {{- include "etcd.clientVolumes" . | nindent 8 }}
        {{- if .Values.tls.enabled }}
        - name: peer-tls
          secret: {secretName: {{ .Values.tls.peerSecretName | default (include "etcd.tlsSecret" .) | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if eq .Values.storage.type "claim" }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" .Values.storage.className }}
        storageClassName: {{ quote .Values.storage.className }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
  {{- end }}
