# A Prometheus rule file. docs/monitoring.md explains each alert.
groups:
  - name: plimsoll
    rules:
      - alert: PlimsollDown
        expr: absent(plimsoll_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No Plimsoll replica is being scraped.
          description: Without one, HPAs hold their replicas and namespaces do not finish deleting.

      - alert: PlimsollMetricFailing
        # A replica that is no longer asked goes on showing its last failure.
        expr: |
          max by (kind, object_namespace, name, metric) (plimsoll_metric_failing) == 1
          unless
          min by (kind, object_namespace, name, metric) (plimsoll_metric_age_seconds) < 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} cannot read {{ $labels.metric }}."
          description: "Run: plimsoll explain {{ $labels.name }} -n {{ $labels.object_namespace }}"

      - alert: PlimsollMetricStale
        # A reading that nobody asks for is dropped at an age of 10 minutes, before this can fire.
        expr: min by (kind, object_namespace, name, metric) (plimsoll_metric_age_seconds) > 300
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} has had no new value for {{ $value | humanizeDuration }}."
          description: "Run: plimsoll explain {{ $labels.name }} -n {{ $labels.object_namespace }}"

      - alert: PlimsollObjectNotReady
        # A failing trigger has an alert of its own.
        expr: |
          max by (kind, object_namespace, name) (
            plimsoll_object_ready == 0 unless ignoring (metric) plimsoll_metric_failing == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} is not Ready."
          description: "Run: plimsoll explain {{ $labels.name }} -n {{ $labels.object_namespace }}"

      - alert: PlimsollObjectOnFallback
        expr: max by (kind, object_namespace, name) (plimsoll_object_fallback) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} is on its fallback."
          description: "Its count does not follow its load. Run: plimsoll explain {{ $labels.name }} -n {{ $labels.object_namespace }}"

      - alert: PlimsollObjectAtMaximum
        # The window spans a change of leader, when no replica reports, so that the hour does not start again.
        expr: max by (kind, object_namespace, name) (max_over_time(plimsoll_object_at_maximum[2m])) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} has been at its maximum for an hour."
          description: "Work may be piling up. Run: plimsoll history {{ $labels.name }} -n {{ $labels.object_namespace }}"

      - alert: PlimsollQuotaMemberStarved
        expr: max by (quota, kind, object_namespace, name) (plimsoll_quota_missing_replicas) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} lacks {{ $value }} replicas under the quota {{ $labels.quota }}."
          description: Raise the quota's limit or this member's priority. The quota's status shows who has the room.

      - alert: PlimsollTargetWaitMissed
        # The window spans a change of leader, when no replica reports.
        expr: >-
          max by (kind, object_namespace, name) (max_over_time(plimsoll_object_expected_wait_seconds[1m]))
          > max by (kind, object_namespace, name) (max_over_time(plimsoll_object_target_wait_seconds[1m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The items of {{ $labels.kind }} {{ $labels.object_namespace }}/{{ $labels.name }} wait longer than their target."
          description: "Its status says why. Run: plimsoll explain {{ $labels.name }} -n {{ $labels.object_namespace }}"

      - alert: PlimsollNoLeader
        # No replica leads while KEDA runs the whole cluster, and that is as it should be.
        expr: max(plimsoll_leader) == 0 unless max(plimsoll_standby) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No Plimsoll replica holds the Lease.
          description: Metrics are still served, but nothing scales to or from zero, and no Job is created.

      - alert: PlimsollNamespaceUnattended
        expr: min(plimsoll_keda_namespaces{state="unattended"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} of the namespaces that are left to KEDA have no controller."
          description: KEDA's operator is down, or its WATCH_NAMESPACE lacks them. Plimsoll's log and plimsoll check --cluster name them.

      - alert: PlimsollApiServerUnreachable
        expr: plimsoll_api_server_reachable == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach the API server."
          description: It answers the callers that it knows until --auth-outage-grace has passed.

      - alert: PlimsollWatchDown
        expr: plimsoll_watch_up == 0 and ignoring (resource) plimsoll_api_server_reachable == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot watch {{ $labels.resource }}."
          description: A CRD or an RBAC rule is probably missing. The log says which.

      - alert: PlimsollCertificateExpiring
        expr: plimsoll_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          description: It should have been renewed by now. The log says why it was not.
