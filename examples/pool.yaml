# One model on two GPU servers of your own, with a hosted provider for what they cannot take.
providers:
  gpu1: {kind: vllm, url: "http://gpu1:8000/v1", concurrency: 32}   # as each server's --max-num-seqs
  gpu2: {kind: vllm, url: "http://gpu2:8000/v1", concurrency: 16}
  hosted: {kind: openrouter, key: "${OPENROUTER_API_KEY}"}

models:
  llama:
    upstream: meta-llama/Llama-3.3-70B-Instruct
    max_output: 8192
    price: 0
    pool:
      - gpu1
      - gpu2
      - provider: hosted
        rank: 2                            # only when both servers are full or down
        upstream: meta-llama/llama-3.3-70b-instruct
        price: {input: 0.1, output: 0.3}   # an example price
