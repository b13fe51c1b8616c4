{{- /* Values that fit the schema, but cannot work. */ -}}
{{- $agent := .Values.agent -}}
{{- $server := .Values.server -}}

{{- if not (regexMatch "^(localhost(/|$)|[^/]*[.:])" .Values.image.registry) -}}
{{- fail "set image.registry to the host, and any path, where you pushed the images, such as registry.example.com/tools" -}}
{{- end -}}
{{- if not (or $agent.enabled $server.enabled) -}}
{{- fail "agent.enabled and server.enabled are both false, so there is nothing to install" -}}
{{- end -}}
{{- if not (or $server.enabled $agent.server) -}}
{{- fail "with server.enabled false, set agent.server to the HOST:PORT that the agents dial" -}}
{{- end -}}
{{- if and $server.enabled $agent.server -}}
{{- fail "agent.server is for a server outside this release; set server.enabled to false, or leave it out" -}}
{{- end -}}
{{- if and (gt (int $server.replicas) 1) (not $server.databaseSecret.name) -}}
{{- fail "SQLite is for one server; set server.replicas to 1, or name a Secret with a PostgreSQL URL in server.databaseSecret.name" -}}
{{- end -}}
{{- if and $server.databaseSecret.name $server.storage.existingClaim -}}
{{- fail "server.storage.existingClaim is for SQLite; leave it out, or leave out server.databaseSecret.name" -}}
{{- end -}}
{{- if eq (int $server.service.linkPort) (int $server.service.webPort) -}}
{{- fail "server.service.linkPort and server.service.webPort must differ" -}}
{{- end -}}
{{- if and $agent.policy.allowSeccompFilter (not $agent.policy.allowAttach) -}}
{{- fail "agent.policy.allowSeccompFilter does nothing without agent.policy.allowAttach" -}}
{{- end -}}

{{- $taken := dict
      "agent" (dict
        "state" "use agent.stateHostPath"
        "server" "use agent.server"
        "join" "a token belongs in the Secret of agent.joinSecret"
        "name" "each agent takes its node's name"
        "label" "use agent.labels"
        "allow-enable" "a pod cannot change the node's systemd units"
        "allow-attach" "use agent.policy.allowAttach"
        "allow-seccomp-filter" "use agent.policy.allowSeccompFilter"
        "allow-why" "use agent.policy.allowWhy"
        "allow-dump" "use agent.policy.allowDump"
        "allow-heap-graph" "use agent.policy.allowHeapGraph"
        "min-sample-bytes" "use agent.policy.minSampleBytes"
        "dotnet-counters" "use agent.dotnetCounters")
      "server" (dict
        "state" "use server.storage"
        "database" "a URL belongs in the Secret of server.databaseSecret"
        "listen" "use server.service.linkPort"
        "web-listen" "use server.service.webPort"
        "advertise" "use server.advertise"
        "web-url" "use server.webUrl") -}}
{{- range $part, $advice := $taken -}}
{{- range $key, $_ := (get $.Values $part).config -}}
{{- with get $advice $key -}}
{{- fail (printf "%s.config cannot set %s: %s" $part $key .) -}}
{{- end -}}
{{- end -}}
{{- end -}}
