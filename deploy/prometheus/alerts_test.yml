# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a standby alone is no dispatcher, and a takeover raises nothing
    interval: 15s
    input_series:
      - {series: 'sluice_dispatcher_active{instance="a"}', values: 1 1 0 0 0 0 0 0 0 0 0 0}
      - {series: 'sluice_dispatcher_active{instance="b"}', values: 0 0 0 1 1 1 0 0 0 0 0 0}
    alert_rule_test:
      - {alertname: SluiceNoDispatcher, eval_time: 30s}
      - {alertname: SluiceNoDispatcher, eval_time: 75s}
      - alertname: SluiceNoDispatcher
        eval_time: 150s
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No dispatcher is active, so no job leaves the queue."}

  - name: a loss raises one alert at once, however many processes show it, until it is dismissed
    interval: 15s
    input_series:
      - {series: 'sluice_store_losses{instance="a"}', values: 0 2 2 0}
      - {series: 'sluice_store_losses{instance="b"}', values: 0 0 2 0}
    alert_rule_test:
      - {alertname: SluiceDataLost, eval_time: 0s}
      - alertname: SluiceDataLost
        eval_time: 15s
        exp_alerts: &lost
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The store has lost data. `sluice status` says what is missing.}
      - {alertname: SluiceDataLost, eval_time: 30s, exp_alerts: *lost}
      - {alertname: SluiceDataLost, eval_time: 45s}

  - name: a model stays down through its probes, and one short trip raises nothing
    interval: 15s
    input_series:
      - {series: 'sluice_breaker_state{model="dead"}', values: 2 2 2 2 1 2 2 2 2 1 2 2 2 2 1 2 2}
      - {series: 'sluice_breaker_state{model="blip"}', values: 2 2 2 2 1 0 0 0 0 0 0 0 0 0 0 0 0}
    alert_rule_test:
      - alertname: SluiceModelDown
        eval_time: 210s
        exp_alerts:
          - exp_labels: {severity: critical, model: dead}
            exp_annotations: {summary: "Model dead is failing, and its breaker has opened."}

  - name: refusals add up over ingresses
    interval: 15s
    input_series:
      - {series: 'sluice_refusals_total{instance="a", reason="rate_limit_exceeded"}', values: 0+120x20}
      - {series: 'sluice_refusals_total{instance="b", reason="rate_limit_exceeded"}', values: 0+120x20}
    alert_rule_test:
      - {alertname: SluiceCannotAccept, eval_time: 5m}
      - alertname: SluiceFlood
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Token buckets refuse 16 calls a second.}

  - name: each budget raises one alert at a time
    interval: 15s
    input_series:
      - {series: 'sluice_budget_used_ratio{scope="system"}', values: "0.85"}
      - {series: 'sluice_budget_used_ratio{scope="key", key="shop"}', values: "0.995"}
      - {series: 'sluice_budget_used_ratio{scope="key", key="team"}', values: "0.1"}
      - {series: 'sluice_monthly_budget_used_ratio{scope="team", key="web"}', values: "0.9"}
      - {series: 'sluice_monthly_budget_used_ratio{scope="system"}', values: "1"}
    alert_rule_test:
      - alertname: SluiceBudgetNearlySpent
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: warning, scope: system}
            exp_annotations: {summary: The system budget is 85% spent.}
      - alertname: SluiceBudgetSpent
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: critical, scope: key, key: shop}
            exp_annotations: {summary: The key budget of shop is used up.}
      - alertname: SluiceMonthlyBudgetNearlySpent
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: warning, scope: team, key: web}
            exp_annotations: {summary: The monthly team budget of web is 90% spent.}
      - alertname: SluiceMonthlyBudgetSpent
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: critical, scope: system}
            exp_annotations: {summary: The monthly system budget is used up.}

  - name: a webhook that keeps failing raises an alert, and one that fails now and then does not
    interval: 1m
    input_series:
      - {series: 'sluice_webhook_attempts_total{key="dead", outcome="failed"}', values: 0+1x30}
      - {series: 'sluice_webhook_pending_events{key="dead"}', values: 1x30}
      - {series: 'sluice_webhook_attempts_total{key="flaky", outcome="failed"}', values: 0+1x30}
      - {series: 'sluice_webhook_attempts_total{key="flaky", outcome="delivered"}', values: 0+9x30}
      - {series: 'sluice_webhook_pending_events{key="flaky"}', values: 1x30}
    alert_rule_test:
      - alertname: SluiceWebhookFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: dead}
            exp_annotations: {summary: The webhook of key dead is not taking its events.}

  - name: an outage in which callers give up first counts as failing
    interval: 15s
    input_series:
      - {series: 'sluice_jobs_total{status="succeeded"}', values: 100x40}
      - {series: 'sluice_jobs_total{status="cancelled"}', values: 0+30x40}
      - {series: 'sluice_model_silent_seconds{model="mute"}', values: 0+15x40}
      - {series: 'sluice_model_silent_seconds{model="fine"}', values: 0x40}
    alert_rule_test:
      - alertname: SluiceJobsFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "100% of jobs fail, expire or are given up."}
      - alertname: SluiceModelSilent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, model: mute}
            exp_annotations: {summary: A provider of model mute has answered nothing for 2m 0s.}

  - name: an operator's cancellation, and users who stop some answers, are no outage
    interval: 15s
    input_series:
      - {series: 'sluice_jobs_total{status="succeeded"}', values: 0+30x40}
      - {series: 'sluice_jobs_total{status="cancelled"}', values: 0+6x3 50000+6x36}
    alert_rule_test:
      - {alertname: SluiceJobsFailing, eval_time: 5m30s}
      - {alertname: SluiceJobsFailing, eval_time: 6m}
      - {alertname: SluiceJobsFailing, eval_time: 10m}

  - name: a budget that refuses calls raises an alert, however little of it is spent
    interval: 15s
    input_series:
      - {series: 'sluice_budget_used_ratio{scope="system"}', values: "0.74"}
      - {series: 'sluice_budgets_refusing{scope="system", period="daily"}', values: "1"}
      - {series: 'sluice_budgets_refusing{scope="user", period="monthly", key="shop"}', values: "3"}
    alert_rule_test:
      - alertname: SluiceBudgetRefusing
        eval_time: 0s
        exp_alerts:
          - exp_labels: {severity: critical, scope: system, period: daily}
            exp_annotations: {summary: A daily system budget cannot pay for its calls.}
          - exp_labels: {severity: warning, scope: user, period: monthly, key: shop}
            exp_annotations: {summary: A monthly user budget of shop cannot pay for its calls.}
