{{- $documents := list -}}
{{- range splitList "\n---\n" .Values.text -}}
{{- $documents = append $documents (fromYaml .) -}}
{{- end -}}
{{ dict "documents" $documents | toJson }}
