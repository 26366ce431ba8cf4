# Gemini, by its OpenAI-compatible route. The limits and prices are examples: take yours from your project.
providers:
  gemini:
    kind: gemini
    key: ${GEMINI_API_KEY}

models:
  gemini-3.8-flash:
    provider: gemini
    rpm: 1000
    tpm: 1000000
    max_output: 65536
    price: {input: 1.5, output: 7.5}

default_model: gemini-3.8-flash
