# docs/metrics.md says what to do about each alert.
groups:
  - name: sluice-processes
    rules:
      - alert: SluiceNoDispatcher
        expr: absent(sluice_dispatcher_active == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No dispatcher is active, so no job leaves the queue.
      - alert: SluiceNoWorkers
        expr: max(sluice_pool_slots) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No worker offers a slot, so no job leaves the queue.
      - alert: SluiceNATSDisconnected
        expr: sluice_nats_connected == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost NATS."
      - alert: SluiceDataLost
        expr: max(sluice_store_losses) > 0
        labels: {severity: critical}
        annotations:
          summary: The store has lost data. `sluice status` says what is missing.
      - alert: SluiceProcessDown
        expr: up{job="sluice"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: SluicePolicyRefused
        expr: sluice_policy_valid == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its policy file, and keeps the old policy."

      - alert: SluiceWebhookFailing
        expr: >
          sum by (key) (rate(sluice_webhook_attempts_total{outcome="failed"}[10m]))
          / sum by (key) (rate(sluice_webhook_attempts_total[10m])) > 0.5
          and sum by (key) (sluice_webhook_pending_events) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook of key {{ $labels.key }} is not taking its events.

  - name: sluice-queue
    rules:
      - alert: SluiceCannotAccept
        expr: sum by (reason) (rate(sluice_refusals_total{reason=~"queue_full|store_unavailable"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Calls are being refused with {{ $labels.reason }}.
      - alert: SluiceFlood
        expr: sum(rate(sluice_refusals_total{reason="rate_limit_exceeded"}[1m])) > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Token buckets refuse {{ $value | printf "%.0f" }} calls a second.
      - alert: SluiceLongWait
        expr: max(sluice_queue_oldest_wait_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The oldest job has waited {{ $value | humanizeDuration }}.
      - alert: SluiceDeadlineAtRisk
        expr: max(sluice_deadlines_at_risk) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Background work is expected to miss its deadline.
      - alert: SluiceWorkersFull
        expr: sum(sluice_running_calls) / (max(sluice_pool_slots) > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the workers' slots are in use."
      # Callers who give up before a timeout leave only cancelled jobs. The shorter window lets one mass cancellation pass.
      - alert: SluiceJobsFailing
        expr: >
          sum(rate(sluice_jobs_total{status=~"failed|expired"}[5m]))
          / sum(rate(sluice_jobs_total{status!="cancelled"}[5m])) > 0.05
          or sum(rate(sluice_jobs_total{status="cancelled"}[2m])) / sum(rate(sluice_jobs_total[2m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of jobs fail, expire or are given up."

  - name: sluice-providers
    rules:
      # A dead model's breaker is half open for a moment after each cooldown, which must not reset the alert.
      - alert: SluiceModelDown
        expr: max by (model) (max_over_time(sluice_breaker_state[1m])) == 2
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Model {{ $labels.model }} is failing, and its breaker has opened.
      - alert: SluiceMemberDown
        expr: max by (model, member) (max_over_time(sluice_member_breaker_state[1m])) == 2
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Member {{ $labels.member }} of model {{ $labels.model }} is failing, and its breaker has opened.
      - alert: SluiceModelSilent
        expr: max by (model) (sluice_model_silent_seconds) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A provider of model {{ $labels.model }} has answered nothing for {{ $value | humanizeDuration }}.
      - alert: SluiceProviderThrottling
        expr: >
          sum by (model) (rate(sluice_attempts_total{outcome="throttled"}[5m]))
          / sum by (model) (rate(sluice_attempts_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The provider of {{ $labels.model }} answers 429 to {{ $value | humanizePercentage }} of calls.

  - name: sluice-money
    rules:
      # A call is refused once the most that it can cost no longer fits, which may be far short of the whole.
      - alert: SluiceBudgetRefusing
        expr: max by (scope, period, key) (sluice_budgets_refusing) > 0
        labels: {severity: '{{ if eq $labels.scope "user" }}warning{{ else }}critical{{ end }}'}
        annotations:
          summary: A {{ $labels.period }} {{ $labels.scope }} budget{{ with $labels.key }} of {{ . }}{{ end }} cannot pay for its calls.
      - alert: SluiceBudgetNearlySpent
        expr: max by (scope, key) (sluice_budget_used_ratio) >= 0.8 < 0.99
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.scope }} budget{{ with $labels.key }} of {{ . }}{{ end }} is {{ $value | humanizePercentage }} spent.
      - alert: SluiceBudgetSpent
        expr: max by (scope, key) (sluice_budget_used_ratio) >= 0.99
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.scope }} budget{{ with $labels.key }} of {{ . }}{{ end }} is used up.
      - alert: SluiceMonthlyBudgetNearlySpent
        expr: max by (scope, key) (sluice_monthly_budget_used_ratio) >= 0.8 < 0.99
        labels: {severity: warning}
        annotations:
          summary: The monthly {{ $labels.scope }} budget{{ with $labels.key }} of {{ . }}{{ end }} is {{ $value | humanizePercentage }} spent.
      - alert: SluiceMonthlyBudgetSpent
        expr: max by (scope, key) (sluice_monthly_budget_used_ratio) >= 0.99
        labels: {severity: critical}
        annotations:
          summary: The monthly {{ $labels.scope }} budget{{ with $labels.key }} of {{ . }}{{ end }} is used up.
