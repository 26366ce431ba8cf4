# A shop's chatbot: a spam flood among the guests leaves customers unharmed, and the bill stops at $200 a day.
# EXAMPLE PRICES, in US dollars for a million tokens, and example limits. Put in your own.
providers:
  openai:    {kind: openai, key: "${OPENAI_API_KEY}"}
  anthropic: {kind: anthropic, key: "${ANTHROPIC_API_KEY}"}
  gemini:    {kind: gemini, key: "${GEMINI_API_KEY}"}
  deepseek:  {kind: deepseek, key: "${DEEPSEEK_API_KEY}"}

models:
  gpt-6.1-sol:
    provider: openai
    rpm: 6000
    tpm: 2000000
    max_output: 128000
    price: {input: 2, output: 10}
    fallback: [claude-sonnet-5-5, gemini-3.8-flash, deepseek-flash]
    fallback_after: 5s
  claude-sonnet-5-5:
    provider: anthropic
    rpm: 1000
    max_output: 128000
    price: {input: 2, cached_input: 0.2, cache_write: 2.5, cache_write_1h: 4, output: 10}
  gemini-3.8-flash:
    provider: gemini
    rpm: 1000
    max_output: 65536
    price: {input: 1.5, output: 7.5}
  deepseek-flash:
    provider: deepseek
    concurrency: 100
    max_output: 384000
    price: {input: 0.3, output: 1.2}
    prefill: true
default_model: gpt-6.1-sol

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
    models: [gpt-6.1-sol]
  # Signed-in customers.
  - name: customers
    key: ${CUSTOMER_KEY}
    tier: customer
    names_users: true

budget: {daily: 200, timezone: Asia/Bangkok, degrade_at: 0.9}

alerts:
  webhook: ${SLACK_WEBHOOK:-}
  thresholds: [0.5, 0.8, 0.95]
