{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $name := include "leakhound.name" . }}
{{- $part := list . "agent" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-agent
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" $part | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "leakhound.selector" $part | nindent 6 }}
  # An agent has no port to probe. It exits on a bad config, and that halts a rollout.
  minReadySeconds: 10
  updateStrategy:
    # Two agents cannot share a node's state.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    {{- include "leakhound.pod" $part | nindent 4 }}
      hostPID: true
      containers:
        - name: agent
          image: {{ include "leakhound.image" $part }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [--config, /etc/leakhound/agent.conf, --name, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: LEAKHOUND_JOIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ include "leakhound.joinSecret" . | quote }}
                  key: {{ $agent.joinSecret.key | quote }}
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # For other users' ledgers, mappings and binaries, through /proc.
                - SYS_PTRACE
                {{- if or $agent.dotnetCounters $agent.policy.allowHeapGraph }}
                # Also for connecting to a .NET runtime's socket.
                - DAC_OVERRIDE
                {{- else }}
                - DAC_READ_SEARCH
                {{- end }}
                {{- if or $agent.policy.allowWhy $agent.policy.allowHeapGraph }}
                # A scan runs as nobody, and the agent must still be able to end it.
                - SETUID
                - SETGID
                - KILL
                {{- end }}
            seccompProfile: {type: RuntimeDefault}
            # The usual profiles keep a container from the /proc of processes with other ones.
            seLinuxOptions: {type: spc_t}
            {{- if include "leakhound.hasAppArmorField" . }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/leakhound, readOnly: true}
            - {name: state, mountPath: /var/lib/leakhound/agent}
            # For the pods' memory limits and OOM kills.
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-agent}
        - name: state
          hostPath:
            path: {{ $agent.stateHostPath | default (printf "/var/lib/leakhound/pods/%s/%s" .Release.Namespace .Release.Name) | quote }}
            type: DirectoryOrCreate
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
{{- end }}
