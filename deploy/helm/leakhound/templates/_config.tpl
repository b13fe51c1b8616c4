{{/* Helm reads numbers as floats, and would write a million as 1e+06. */}}
{{- define "leakhound.text" -}}
{{ if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{/* A map as the lines of a config file. Inside quotes nothing is special there. */}}
{{- define "leakhound.lines" -}}
{{- range $key, $value := . }}
{{- range ternary $value (list $value) (kindIs "slice" $value) }}
{{ $key }} = "{{ include "leakhound.text" . }}"
{{- end }}
{{- end }}
{{- end }}

{{- define "leakhound.agent.conf" -}}
{{- $agent := .Values.agent -}}
{{- $labels := list -}}
{{- range $key, $value := $agent.labels -}}
{{- $labels = append $labels (printf "%s=%s" $key (include "leakhound.text" $value)) -}}
{{- end -}}
[agent]
{{- include "leakhound.lines" (dict
      "state" "/var/lib/leakhound/agent"
      "server" ($agent.server | default (include "leakhound.address" .))
      "label" $labels
      "allow-attach" $agent.policy.allowAttach
      "allow-seccomp-filter" $agent.policy.allowSeccompFilter
      "allow-why" $agent.policy.allowWhy
      "allow-dump" $agent.policy.allowDump
      "allow-heap-graph" $agent.policy.allowHeapGraph
      "min-sample-bytes" $agent.policy.minSampleBytes
      "dotnet-counters" $agent.dotnetCounters) }}
{{- include "leakhound.lines" $agent.config }}
{{- end }}

{{- define "leakhound.webUrl" -}}
{{- $server := .Values.server -}}
{{- $first := $server.advertise | default (include "leakhound.address" .) | splitList "," | first -}}
{{ $server.webUrl | default (printf "https://%s:%d" (regexReplaceAll ":[0-9]+$" $first "") (int $server.service.webPort)) }}
{{- end }}

{{- define "leakhound.server.conf" -}}
[server]
{{- include "leakhound.lines" (dict
      "state" "/var/lib/leakhound/server"
      "advertise" (.Values.server.advertise | default (include "leakhound.address" .))
      "web-url" (include "leakhound.webUrl" .)) }}
{{- include "leakhound.lines" .Values.server.config }}
{{- end }}
