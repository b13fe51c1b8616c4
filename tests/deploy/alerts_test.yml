# For `promtool test rules`. Each alert has series that must fire it, and near ones that must not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a finding alerts once for all servers, and not when it is muted
    interval: 1m
    input_series:
      - series: leakhound_finding_info{job="leakhound",instance="a",id="a1",service="shop",state="open",function="keep"}
        values: 1x2
      - series: leakhound_finding_info{job="leakhound",instance="b",id="a1",service="shop",state="open",function="keep"}
        values: 1x2
      - series: leakhound_finding_info{job="leakhound",instance="a",id="b2",service="shop",state="muted"}
        values: 1x2
      - series: leakhound_finding_info{job="leakhound",instance="a",id="c3",service="shop",state="acknowledged"}
        values: 1x2
      - series: leakhound_finding_info{job="leakhound",instance="a",id="d4",service="shop",state="reopened"}
        values: 1x2
      - series: leakhound_finding_time_to_limit_seconds{job="leakhound",instance="a",id="a1",service="shop"}
        values: 90000x2
      - series: leakhound_finding_time_to_limit_seconds{job="leakhound",instance="a",id="b2",service="shop"}
        values: 60x2
      - series: leakhound_finding_time_to_limit_seconds{job="leakhound",instance="a",id="c3",service="shop"}
        values: 7200x2
      - series: leakhound_finding_time_to_limit_seconds{job="leakhound",instance="b",id="c3",service="shop"}
        values: 7200x2
    alert_rule_test:
      - eval_time: 1m
        alertname: LeakFound
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound, id: a1, service: shop, function: keep}
            exp_annotations:
              summary: shop leaks in keep
              description: Run `leakhound show a1`. Acknowledging or muting it ends this alert.
          - exp_labels: {severity: warning, job: leakhound, id: d4, service: shop}
            exp_annotations:
              summary: shop leaks
              description: Run `leakhound show d4`. Acknowledging or muting it ends this alert.
      - eval_time: 1m
        alertname: LeakReachesLimitWithinADay
        exp_alerts:
          - exp_labels: {severity: critical, job: leakhound, id: c3, service: shop}
            exp_annotations:
              summary: shop runs out of memory in 2h 0m 0s
              description: Run `leakhound show c3` for the node, and restart the service there.

  - name: a server alerts after five minutes of trouble
    interval: 1m
    input_series:
      - series: up{job="leakhound",instance="a"}
        values: 0x9
      - series: up{job="leakhound",instance="b"}
        values: 0 0 1x7
      - series: up{job="other",instance="a"}
        values: 0x9
      - series: leakhound_ingest_failing{job="leakhound",instance="b"}
        values: 1x9
      - series: leakhound_store_readable{job="leakhound",instance="b"}
        values: 0x9
      - series: leakhound_ingest_failing{job="leakhound",instance="c"}
        values: 0x9
      - series: leakhound_store_readable{job="leakhound",instance="c"}
        values: 0x9
      - series: leakhound_ingest_failing{job="leakhound",instance="d"}
        values: 0x9
      - series: leakhound_store_readable{job="leakhound",instance="d"}
        values: 1x9
    alert_rule_test:
      - {eval_time: 4m, alertname: LeakhoundServerDown, exp_alerts: []}
      - eval_time: 6m
        alertname: LeakhoundServerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: leakhound, instance: a}
            exp_annotations:
              summary: a cannot be scraped
              description: The server is down, or the scrape's API token has expired.
      - {eval_time: 4m, alertname: LeakhoundCannotStore, exp_alerts: []}
      - eval_time: 6m
        alertname: LeakhoundCannotStore
        exp_alerts:
          - exp_labels: {severity: critical, job: leakhound, instance: b}
            exp_annotations:
              summary: b cannot use its store
              description: Its log says why. Agents keep their reports until their spools are full.
          - exp_labels: {severity: critical, job: leakhound, instance: c}
            exp_annotations:
              summary: c cannot use its store
              description: Its log says why. Agents keep their reports until their spools are full.

  - name: one failure is no alert, and neither is a job that has moved
    interval: 1m
    input_series:
      - series: leakhound_reports_refused_total{job="leakhound",instance="a"}
        values: 0+1x70
      - series: leakhound_reports_refused_total{job="leakhound",instance="b"}
        values: 0 1x69
      - series: leakhound_job_failures_total{job="leakhound",instance="a",name="notify"}
        values: 0+1x70
      - series: leakhound_job_failures_total{job="leakhound",instance="a",name="naming"}
        values: 0 1x69
      - series: leakhound_job_last_success_timestamp_seconds{job="leakhound",instance="a",name="retention"}
        values: 0x70
      - series: leakhound_job_last_success_timestamp_seconds{job="leakhound",instance="a",name="hunts"}
        values: 0x70
      - series: leakhound_job_last_success_timestamp_seconds{job="leakhound",instance="b",name="hunts"}
        values: 0+60x70
    alert_rule_test:
      - eval_time: 40m
        alertname: LeakhoundRefusesReports
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound, instance: a}
            exp_annotations:
              summary: a keeps refusing reports
              description: Run `leakhound audit --refused` for the nodes and the reasons.
      - eval_time: 40m
        alertname: LeakhoundJobFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound, name: notify}
            exp_annotations:
              summary: The notify job keeps failing
              description: The log of the server that runs it says why.
      - {eval_time: 59m, alertname: LeakhoundJobStuck, exp_alerts: []}
      - eval_time: 65m
        alertname: LeakhoundJobStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound, name: retention}
            exp_annotations:
              summary: The retention job has not finished a step for an hour
              description: The log of the server that runs it says why.

  - name: retired nodes do not count, and a drop alerts for an hour
    interval: 1m
    input_series:
      - series: leakhound_nodes{job="leakhound",instance="a",health="away"}
        values: 1x39 2x40
      - series: leakhound_nodes{job="leakhound",instance="a",health="reporting"}
        values: 9x39 8x40
      - series: leakhound_nodes{job="leakhound",instance="a",health="revoked"}
        values: 50x80
      - series: leakhound_spool_dropped_snapshots{job="leakhound",instance="a"}
        values: 7x9 9x70
    alert_rule_test:
      - {eval_time: 39m, alertname: LeakhoundNodesAway, exp_alerts: []}
      - eval_time: 75m
        alertname: LeakhoundNodesAway
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound}
            exp_annotations:
              summary: 20% of the nodes do not report
              description: Run `leakhound nodes`. Retire a node that is gone with `leakhound access revoke`.
      - {eval_time: 9m, alertname: LeakhoundDropsSnapshots, exp_alerts: []}
      - eval_time: 20m
        alertname: LeakhoundDropsSnapshots
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound}
            exp_annotations:
              summary: Nodes have dropped snapshots in the last hour
              description: Run `leakhound nodes`. A spool was full or damaged.
      - {eval_time: 75m, alertname: LeakhoundDropsSnapshots, exp_alerts: []}

  - name: certificates alert as their day comes near
    interval: 1m
    input_series:
      - series: leakhound_web_certificate_expiry_timestamp_seconds{job="leakhound",instance="a"}
        values: 1209000x70
      - series: leakhound_web_certificate_expiry_timestamp_seconds{job="leakhound",instance="b"}
        values: 1300000x70
      - series: leakhound_certificate_expiry_timestamp_seconds{job="leakhound",instance="a",holder="authority"}
        values: 5185800x70
      - series: leakhound_certificate_expiry_timestamp_seconds{job="leakhound",instance="a",holder="viewer"}
        values: 9000x70
    alert_rule_test:
      - eval_time: 65m
        alertname: LeakhoundWebCertificateExpires
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound, instance: a}
            exp_annotations:
              summary: The HTTPS certificate of a expires within 14 days
              description: Replace the files of web-certificate and web-key. No restart is needed.
      - {eval_time: 20m, alertname: LeakhoundAuthorityExpires, exp_alerts: []}
      - eval_time: 40m
        alertname: LeakhoundAuthorityExpires
        exp_alerts:
          - exp_labels: {severity: warning, job: leakhound}
            exp_annotations:
              summary: The fleet's CA expires within 60 days
              description: Have it issued again for the same subject and key, and restart the servers.
