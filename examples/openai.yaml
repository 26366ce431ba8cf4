# OpenAI. The limits and prices are examples: take yours from your account.
providers:
  openai:
    kind: openai
    key: ${OPENAI_API_KEY}

# OpenAI limits each model apart, so the limits are on the models.
models:
  gpt-6.1-sol:
    provider: openai
    rpm: 5000
    tpm: 1000000
    max_output: 128000
    price: {input: 2, cached_input: 0.2, output: 10}
    fallback: [gpt-6-luna]
  gpt-6-luna:
    provider: openai
    rpm: 5000
    tpm: 2000000
    max_output: 128000
    price: {input: 0.1, cached_input: 0.01, output: 0.5}
  text-embedding-3-small:
    provider: openai
    rpm: 5000
    tpm: 1000000
    price: {input: 0.02}
  omni-moderation-latest:
    provider: openai
    rpm: 500
    price: 0

default_model: gpt-6.1-sol
