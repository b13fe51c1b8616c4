# Alerts over the server's /metrics, scraped by a job whose name has "leakhound" in it.
# Every server of a store has the same findings and fleet, so those rules drop `instance`.
groups:
  - name: leakhound-findings
    rules:
      - alert: LeakFound
        expr: max by (job, id, service, function) (leakhound_finding_info{state=~"open|reopened"})
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} leaks{{ with $labels.function }} in {{ . }}{{ end }}'
          description: Run `leakhound show {{ $labels.id }}`. Acknowledging or muting it ends this alert.

      - alert: LeakReachesLimitWithinADay
        expr: |
          min by (job, id, service) (leakhound_finding_time_to_limit_seconds) < 86400
            and on (job, id) leakhound_finding_info{state!="muted"}
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.service }} runs out of memory in {{ $value | humanizeDuration }}'
          description: Run `leakhound show {{ $labels.id }}` for the node, and restart the service there.

  - name: leakhound-servers
    rules:
      - alert: LeakhoundServerDown
        expr: up{job=~".*leakhound.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped'
          description: The server is down, or the scrape's API token has expired.

      - alert: LeakhoundCannotStore
        expr: leakhound_ingest_failing == 1 or leakhound_store_readable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot use its store'
          description: Its log says why. Agents keep their reports until their spools are full.

      - alert: LeakhoundRefusesReports
        expr: increase(leakhound_reports_refused_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} keeps refusing reports'
          description: Run `leakhound audit --refused` for the nodes and the reasons.

      - alert: LeakhoundJobStuck
        expr: time() - max by (job, name) (leakhound_job_last_success_timestamp_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.name }} job has not finished a step for an hour
          description: The log of the server that runs it says why.

      # One that has failed ever since the server started has no last success.
      - alert: LeakhoundJobFailing
        expr: sum by (job, name) (increase(leakhound_job_failures_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.name }} job keeps failing
          description: The log of the server that runs it says why.

      - alert: LeakhoundWebCertificateExpires
        expr: leakhound_web_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The HTTPS certificate of {{ $labels.instance }} expires within 14 days
          description: Replace the files of web-certificate and web-key. No restart is needed.

  - name: leakhound-fleet
    rules:
      - alert: LeakhoundNodesAway
        expr: |
          sum by (job) (max by (job, health) (leakhound_nodes{health=~"away|expired"}))
            / sum by (job) (max by (job, health) (leakhound_nodes{health!~"imported|revoked"})) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the nodes do not report'
          description: Run `leakhound nodes`. Retire a node that is gone with `leakhound access revoke`.

      - alert: LeakhoundDropsSnapshots
        expr: max by (job) (delta(leakhound_spool_dropped_snapshots[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Nodes have dropped snapshots in the last hour
          description: Run `leakhound nodes`. A spool was full or damaged.

      - alert: LeakhoundAuthorityExpires
        expr: |
          min by (job) (leakhound_certificate_expiry_timestamp_seconds{holder="authority"})
            - time() < 60 * 86400
        labels: {severity: warning}
        annotations:
          summary: The fleet's CA expires within 60 days
          description: Have it issued again for the same subject and key, and restart the servers.
