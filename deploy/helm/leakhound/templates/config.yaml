{{- range $part := list "agent" "server" }}
{{- if (get $.Values $part).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "leakhound.name" $ }}-{{ $part }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" (list $ $part) | nindent 4 }}
data:
  {{ $part }}.conf: |
    {{- include (printf "leakhound.%s.conf" $part) $ | nindent 4 }}
{{- end }}
{{- end }}
