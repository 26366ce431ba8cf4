# Gemini, by its OpenAI-compatible route. The limits and prices are examples: take yours from your project.
providers:
  gemini:
    url: https://generativelanguage.googleapis.com/v1beta/openai
    key: ${GEMINI_API_KEY}
    drop: [store, metadata]   # it answers 400 to fields that it does not know

models:
  gemini-2.5-flash:
    provider: gemini
    rpm: 1000
    tpm: 1000000
    max_output: 65536
    price: {input: 0.3, output: 2.5}

default_model: gemini-2.5-flash
