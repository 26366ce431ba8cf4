# DeepSeek. The limit and prices are examples: take yours from your account.
providers:
  deepseek:
    kind: deepseek
    key: ${DEEPSEEK_API_KEY}
    concurrency: 100   # it limits calls at once, not calls a minute

models:
  deepseek-flash:
    provider: deepseek
    max_output: 384000
    price: {input: 0.3, cached_input: 0.006, output: 1.2}
    prefill: true
    timeouts: {first_token: 10m}   # under load it holds a call this long before it starts

default_model: deepseek-flash
