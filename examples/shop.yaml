# A shop's chatbot: a spam flood among the guests leaves customers unharmed, and the bill stops at $200 a day.
# EXAMPLE PRICES, in US dollars for a million tokens in or out, and example limits. Put in your own.
providers:
  openai:
    url: https://api.openai.com/v1
    key: ${OPENAI_API_KEY}
    counts_max_tokens: true
  anthropic:
    url: https://api.anthropic.com/v1
    key: ${ANTHROPIC_API_KEY}
    api: [chat, messages]
  gemini:
    url: https://generativelanguage.googleapis.com/v1beta/openai
    key: ${GEMINI_API_KEY}
    drop: [store, metadata]
  deepseek:
    url: https://api.deepseek.com/v1
    key: ${DEEPSEEK_API_KEY}
    api: [chat]

models:
  gpt-4.1:
    provider: openai
    rpm: 6000
    tpm: 2000000
    max_output: 32768
    price: 8
    fallback: [claude-sonnet-4.5, gemini-2.5-flash, deepseek-v3.2]
    fallback_after: 5s
  claude-sonnet-4.5:
    provider: anthropic
    upstream: claude-sonnet-4-5
    rpm: 1000
    max_output: 64000
    price: 15
    prefill: true
  gemini-2.5-flash:
    provider: gemini
    rpm: 1000
    max_output: 65536
    price: 2.50
  deepseek-v3.2:
    provider: deepseek
    upstream: deepseek-chat
    concurrency: 100
    max_output: 8192
    price: 0.42
default_model: gpt-4.1

tiers:
  guest:    {burst: 5, rate: 0.2, weight: 1, max_tokens: 300, daily_budget: 0.10}
  customer: {burst: 20, rate: 1, weight: 10, max_tokens: 1000, daily_budget: 2}

# The shop's backend holds both keys, and sends X-User-Id with each call.
keys:
  # Visitors who are not signed in. A bot can invent ids, so the key as a whole is bounded.
  - name: guests
    key: ${GUEST_KEY}
    tier: guest
    names_users: true
    burst: 200
    rate: 30
    max_queued: 2000
    daily_budget: 30
    models: [gpt-4.1]
  # Signed-in customers.
  - name: customers
    key: ${CUSTOMER_KEY}
    tier: customer
    names_users: true

budget: {daily: 200, timezone: Asia/Bangkok, degrade_at: 0.9}

alerts:
  webhook: ${SLACK_WEBHOOK:-}
  thresholds: [0.5, 0.8, 0.95]
