{{- if .Values.server.enabled }}
{{- $service := .Values.server.service }}
{{- $name := printf "%s-server" (include "leakhound.name" .) }}
{{- $part := list . "server" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" $part | nindent 4 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "leakhound.selector" $part | nindent 4 }}
  ports:
    - {name: link, port: {{ $service.linkPort }}, targetPort: link}
    - {name: https, port: {{ $service.webPort }}, targetPort: https}
---
# For Prometheus, which scrapes each server, and most needs to while that cannot read its store.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-pods
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "leakhound.labels" $part | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "leakhound.selector" $part | nindent 4 }}
  ports:
    - {name: https, port: 7422, targetPort: https}
{{- end }}
