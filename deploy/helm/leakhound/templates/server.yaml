{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $name := printf "%s-server" (include "leakhound.name" .) }}
{{- $part := list . "server" }}
# With PostgreSQL too: `status` reports a server as lost until one of the same host name is back.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" $part | nindent 4 }}
spec:
  replicas: {{ $server.replicas }}
  serviceName: {{ $name }}-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "leakhound.selector" $part | nindent 6 }}
  template:
    {{- include "leakhound.pod" $part | nindent 4 }}
      securityContext:
        fsGroup: 7421
        fsGroupChangePolicy: OnRootMismatch
      {{- if gt (int $server.replicas) 1 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "leakhound.selector" $part | nindent 14 }}
      {{- end }}
      containers:
        - name: server
          image: {{ include "leakhound.image" $part }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [--config, /etc/leakhound/server.conf]
          {{- with $server.databaseSecret.name }}
          env:
            - name: LEAKHOUND_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ $server.databaseSecret.key | quote }}
          {{- end }}
          ports:
            - {name: link, containerPort: 7421}
            - {name: https, containerPort: 7422}
          # An upgrade migrates the store before the server listens.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            {{- include "leakhound.unprivileged" . | nindent 12 }}
          resources:
            {{- toYaml $server.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/leakhound, readOnly: true}
            - {name: state, mountPath: /var/lib/leakhound/server}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: state
          {{- if $server.databaseSecret.name }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ $server.storage.existingClaim | default $name | quote }}
          {{- end }}
        - name: scratch
          emptyDir: {}
{{- if not (or $server.databaseSecret.name $server.storage.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" $part | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $server.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $server.storage.size }}
{{- end }}
{{- if gt (int $server.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" $part | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "leakhound.selector" $part | nindent 6 }}
{{- end }}
{{- end }}
