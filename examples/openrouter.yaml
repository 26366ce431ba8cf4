# An aggregator such as OpenRouter: one account and one limit for many models.
# The limits are examples. For a budget, list the models with their prices in place of "*".
providers:
  openrouter:
    kind: openrouter
    key: ${OPENROUTER_API_KEY}
    headers:
      X-Title: Sluice
    rpm: 600
    concurrency: 100

models:
  # A neutral name lets you change the model without touching the callers.
  coder:
    provider: openrouter
    upstream: anthropic/claude-sonnet-5.5
    fallback: [openai/gpt-6.1-sol]
  "*":
    provider: openrouter
