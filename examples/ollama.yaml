# Ollama on this machine. It needs no key.
providers:
  ollama:
    url: http://127.0.0.1:11434/v1
    concurrency: 1   # as OLLAMA_NUM_PARALLEL; the rest wait in Sluice, in fair order

models:
  "*":
    provider: ollama

timeouts: {first_token: 10m}   # the first call also loads the model
