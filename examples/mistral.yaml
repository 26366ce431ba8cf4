# Mistral. The limits and prices are examples: take yours from your workspace.
providers:
  mistral:
    kind: mistral
    key: ${MISTRAL_API_KEY}
    rpm: 300

models:
  mistral-large-latest:
    provider: mistral
    max_output: 32768
    price: {input: 0.5, output: 1.5}
    prefill: true
  mistral-embed:
    provider: mistral
    price: {input: 0.1}

default_model: mistral-large-latest
