{{- if .Values.snapshot.enabled -}}
{{- $name := include "etcd.name" . -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name | trunc 43 | trimSuffix "-" }}-snapshot
  {{- include "etcd.namespaceAndLabels" . | nindent 2 }}
spec:
  schedule: {{ quote .Values.snapshot.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # A job that cannot be scheduled would otherwise hold back all later ones.
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels: {{- include "etcd.snapshotSelector" . | nindent 12 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: {{- toYaml .Values.podSecurityContext | nindent 12 }}
          {{- include "etcd.podOptions" . | nindent 10 }}
          containers:
            - name: snapshot
              image: {{ .Values.usher.image | default .Values.etcd.image | quote }}
              imagePullPolicy: {{ .Values.imagePullPolicy }}
              command: [etcd-usher, snapshot, /snapshots, --keep={{ int .Values.snapshot.keep }}]
              terminationMessagePolicy: FallbackToLogsOnError
              env:
                - name: ETCDCTL_ENDPOINTS
                  value: {{ ternary "https" "http" .Values.tls.enabled }}://{{ $name }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:2379
                - {name: USHER_LOG_FORMAT, value: {{ .Values.usher.logFormat }}}
                {{- include "etcd.clientEnv" . | nindent 16 }}
              resources:
                requests: {cpu: 100m, memory: 64Mi}
                limits: {memory: 256Mi}
              securityContext: {{- toYaml .Values.securityContext | nindent 16 }}
              volumeMounts:
                - {name: snapshots, mountPath: /snapshots}
                {{- include "etcd.clientMounts" . | nindent 16 }}
          volumes:
            - name: snapshots
              {{- toYaml .Values.snapshot.volume | nindent 14 }}
            {{- include "etcd.clientVolumes" . | nindent 12 }}
{{- end }}
