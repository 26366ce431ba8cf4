# DeepSeek. The limit and prices are examples: take yours from your account.
providers:
  deepseek:
    url: https://api.deepseek.com/v1
    key: ${DEEPSEEK_API_KEY}
    api: [chat]
    concurrency: 100   # it limits calls at once, not calls a minute

models:
  deepseek-v3.2:
    provider: deepseek
    upstream: deepseek-chat
    max_output: 8192
    price: {input: 0.28, cached_input: 0.028, output: 0.42}
    timeouts: {first_token: 10m}   # under load it holds a call this long before it starts

default_model: deepseek-v3.2
