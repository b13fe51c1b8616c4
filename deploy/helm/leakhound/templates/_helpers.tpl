{{/* Short enough for "-server-pods", and for the hash that a StatefulSet adds to its pods' labels. */}}
{{- define "leakhound.name" -}}
{{- $name := ternary .Release.Name (printf "%s-leakhound" .Release.Name) (contains "leakhound" .Release.Name) -}}
{{- if gt (len $name) 45 -}}
{{- $name = printf "%s-%s" (trunc 38 $name) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* These four take (list $ "agent") or (list $ "server"). */}}
{{- define "leakhound.selector" -}}
app.kubernetes.io/name: leakhound
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "leakhound.labels" -}}
{{- $ := first . -}}
{{ include "leakhound.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "leakhound.image" -}}
{{- $ := first . -}}
{{ $.Values.image.registry }}/leakhound-{{ last . }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}
{{- end }}

{{/* A pod's template, up to its containers. */}}
{{- define "leakhound.pod" -}}
{{- $ := first . -}}
{{- $part := last . -}}
{{- $values := get $.Values $part -}}
{{- $annotations := dict "checksum/config" (include (printf "leakhound.%s.conf" $part) $ | sha256sum) -}}
{{- if and (eq $part "agent") (not (include "leakhound.hasAppArmorField" $)) -}}
{{- $_ := set $annotations "container.apparmor.security.beta.kubernetes.io/agent" "unconfined" -}}
{{- end -}}
metadata:
  labels:
    {{- merge (include "leakhound.labels" . | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge $annotations $values.podAnnotations | toYaml | nindent 4 }}
spec:
  automountServiceAccountToken: false
  # They would become variables named LEAKHOUND_*.
  enableServiceLinks: false
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "leakhound.hasAppArmorField" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}yes{{ end -}}
{{- end }}

{{- define "leakhound.address" -}}
{{ include "leakhound.name" . }}-server.{{ .Release.Namespace }}.svc:{{ .Values.server.service.linkPort }}
{{- end }}

{{- define "leakhound.joinSecret" -}}
{{ .Values.agent.joinSecret.name | default (printf "%s-join" (include "leakhound.name" .)) }}
{{- end }}

{{/* Meets the "restricted" Pod Security Standard. */}}
{{- define "leakhound.unprivileged" -}}
runAsNonRoot: true
runAsUser: 7421
runAsGroup: 7421
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}
