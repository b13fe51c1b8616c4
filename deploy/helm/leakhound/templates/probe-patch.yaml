{{- if .Values.agent.enabled }}
# Nothing in the cluster reads this. People apply it to their own workloads, as the notes show.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "leakhound.name" . }}-probe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" (list . "probe") | nindent 4 }}
data:
  patch: |
    spec:
      template:
        spec:
          initContainers:
            - name: leakhound-probe
              image: {{ include "leakhound.image" (list . "agent") }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              command: [install, -m, "0444", /usr/local/lib/libleakhound.so, /leakhound/]
              securityContext:
                {{- include "leakhound.unprivileged" . | nindent 16 }}
              resources:
                requests: {cpu: 10m, memory: 32Mi}
                limits: {cpu: 100m, memory: 32Mi}
              volumeMounts:
                - {name: leakhound-probe, mountPath: /leakhound}
          containers:
            - name: CONTAINER
              env:
                - {name: LD_PRELOAD, value: /leakhound/libleakhound.so}
              volumeMounts:
                - {name: leakhound-probe, mountPath: /leakhound, readOnly: true}
          volumes:
            - name: leakhound-probe
              emptyDir: {}
{{- end }}
