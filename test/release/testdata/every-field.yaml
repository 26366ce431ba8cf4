# Every field of the release's policy, none at its default, and every way of writing a value.
providers:
  main:
    url: https://llm.example.com/v1/chat/completions?api-version=1
    key: ${PROVIDER_KEY}
    api: [chat, embeddings, responses, messages]
    auth_header: api-key
    headers: {X-Team: "${TEAM:-shop}"}
    query: {region: east}
    drop: store
    include_usage: false
    counts_max_tokens: true
    rpm: "600"
    burst: 7
    tpm: 1_000_000
    token_burst: 1e5
    concurrency: 40

models:
  large:
    provider: main
    upstream: large-2
    rpm: 300
    max_output: 4096
    price: {input: 2, cached_input: 0.5, output: $8.25}
    fallback:
      - small
    fallback_after: 500ms
    prefill: true
    timeouts: {idle: 45}
  small: {provider: main, max_output: 1024, price: 0.42}
  "*": {provider: main, max_output: 512, price: 1}
default_model: small

tiers:
  guest: {rate: 0.2, burst: 5, weight: 0.5, wait: 2s, daily_budget: 0.10, max_tokens: 300}

keys:
  - name: shop
    key: ${SHOP_KEY}
    tier: guest
    names_users: true
    rate: 30
    burst: 200
    max_queued: 2000
    daily_budget: 30
    models: [large]

budget: {daily: 200, timezone: Asia/Bangkok, degrade_at: 80%}
alerts: {webhook: "https://chat.example.com/hook", thresholds: [0.25, 75%], cooldown: 10m}
breaker: {failures: 7, cooldown: 30s, probes: 4, successes: 3}
retry: {attempts: 5, base: 2s, max: 1m}
timeouts: {first_token: 1m, idle: 2m, total: 1h30m}
queue: {max_jobs: 5000, max_bytes: 2GB, max_body: 512KB, max_wait: 2m, max_wait_async: 7d, keepalive: 5s, keep_results: 48h}
