# The policy of compose.yaml. Every process follows changes to it without a restart.
# For a real provider, take providers and models from examples/, and pass its key to the workers.

providers:
  simulated: # no model is behind it, and nothing is billed
    url: http://simulated-provider:9090/v1
    api: [chat, embeddings, responses, messages, completions, rerank, moderations]
    rpm: 600

models:
  simulated:
    provider: simulated
    max_output: 1024
    price: {input: 2, output: 8} # made up, to give the dashboards something to show
default_model: simulated

keys:
  - name: shop
    key: ${SHOP_KEY}
    names_users: true

budget: {daily: 50}
