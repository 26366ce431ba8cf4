# An aggregator such as OpenRouter: one account and one limit for many models.
# The limits are examples. For a budget, list the models with their prices in place of "*".
providers:
  openrouter:
    url: https://openrouter.ai/api/v1
    key: ${OPENROUTER_API_KEY}
    api: [chat]
    headers:
      X-Title: Sluice
    include_usage: false   # it reports usage unasked
    rpm: 600
    concurrency: 100

models:
  # A neutral name lets you change the model without touching the callers.
  coder:
    provider: openrouter
    upstream: anthropic/claude-sonnet-4.5
    fallback: [openai/gpt-4.1]
  "*":
    provider: openrouter
