# llama.cpp's server, started as: llama-server -m MODEL.gguf --port 8000 --parallel 4
providers:
  llamacpp:
    kind: llamacpp
    url: http://127.0.0.1:8000/v1   # its default port, 8080, is also Sluice's
    key: ${LLAMA_API_KEY:-}         # only if it was started with --api-key
    concurrency: 4                  # as --parallel

models:
  "*":
    provider: llamacpp
    prefill: true
