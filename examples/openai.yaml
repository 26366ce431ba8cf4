# OpenAI. The limits and prices are examples: take yours from your account.
providers:
  openai:
    url: https://api.openai.com/v1
    key: ${OPENAI_API_KEY}
    api: [chat, embeddings, responses]
    counts_max_tokens: true   # max_tokens counts against the token limit, used or not
    # drop: [max_tokens]      # for reasoning models, which refuse it; its value moves to max_completion_tokens

# OpenAI limits each model apart, so the limits are on the models.
models:
  gpt-4.1:
    provider: openai
    rpm: 5000
    tpm: 450000
    max_output: 32768
    price: {input: 2, cached_input: 0.5, output: 8}
    fallback: [gpt-4.1-mini]
  gpt-4.1-mini:
    provider: openai
    rpm: 5000
    tpm: 2000000
    max_output: 32768
    price: {input: 0.4, cached_input: 0.1, output: 1.6}
  text-embedding-3-small:
    provider: openai
    rpm: 5000
    tpm: 1000000
    price: {input: 0.02, output: 0}

default_model: gpt-4.1
