# Azure OpenAI, by both of its routes: keep the one you use.
# The limits and prices are examples: take yours from each deployment's quota.
providers:
  # The v1 route serves every deployment of a resource.
  azure:
    url: https://${AZURE_OPENAI_RESOURCE}.openai.azure.com/openai/v1
    key: ${AZURE_OPENAI_API_KEY}
    auth_header: api-key
    api: [chat, embeddings, responses]
    counts_max_tokens: true
  # The dated route has the deployment in its path, so each deployment is a provider.
  azure-mini:
    url: https://${AZURE_OPENAI_RESOURCE}.openai.azure.com/openai/deployments/my-mini-deployment
    key: ${AZURE_OPENAI_API_KEY}
    auth_header: api-key
    query: {api-version: 2024-10-21}
    api: [chat]
    counts_max_tokens: true
    # include_usage: false   # if the deployment refuses stream_options

models:
  gpt-4.1:
    provider: azure
    upstream: my-deployment
    rpm: 150
    tpm: 150000
    max_output: 32768
    price: {input: 2, cached_input: 0.5, output: 8}
    fallback: [gpt-4.1-mini]
  gpt-4.1-mini:
    provider: azure-mini
    rpm: 450
    tpm: 450000
    max_output: 32768
    price: {input: 0.4, cached_input: 0.1, output: 1.6}
