# Ollama on this machine. It needs no key.
providers:
  ollama:
    kind: ollama     # at 127.0.0.1:11434, unless you give a url
    concurrency: 1   # as OLLAMA_NUM_PARALLEL; the rest wait in Sluice, in fair order

models:
  "*":
    provider: ollama

timeouts: {first_token: 10m}   # the first call also loads the model
