# Groq. The limits and prices are examples: take yours from your account.
providers:
  groq:
    kind: groq
    key: ${GROQ_API_KEY}

models:
  openai/gpt-oss-120b:
    provider: groq
    rpm: 1000
    tpm: 250000
    max_output: 65536
    price: {input: 0.15, output: 0.6}

default_model: openai/gpt-oss-120b
