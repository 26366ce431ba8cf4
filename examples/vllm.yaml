# vLLM, started as: vllm serve MODEL --max-num-seqs 32
providers:
  vllm:
    kind: vllm
    url: http://127.0.0.1:8000/v1
    key: ${VLLM_API_KEY:-}   # only if it was started with --api-key
    concurrency: 32          # as --max-num-seqs; the rest wait in Sluice, in fair order

models:
  "*":
    provider: vllm
    prefill: true
