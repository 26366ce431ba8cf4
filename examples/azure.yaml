# Azure OpenAI, by both of its routes: keep the one you use.
# The limits and prices are examples: take yours from each deployment's quota.
providers:
  # The v1 route serves every deployment of a resource.
  azure:
    kind: azure
    url: https://${AZURE_OPENAI_RESOURCE}.openai.azure.com/openai/v1
    key: ${AZURE_OPENAI_API_KEY}
  # The dated route has the deployment in its path, so each deployment is a provider.
  azure-small:
    kind: azure
    url: https://${AZURE_OPENAI_RESOURCE}.openai.azure.com/openai/deployments/my-small-deployment
    key: ${AZURE_OPENAI_API_KEY}
    query: {api-version: 2024-10-21}
    api: [chat]
    # include_usage: false   # if the deployment refuses stream_options

models:
  gpt-6-sol:
    provider: azure
    upstream: my-deployment
    rpm: 150
    tpm: 150000
    max_output: 128000
    price: {input: 2, cached_input: 0.2, output: 10}
    fallback: [gpt-6-luna]
  gpt-6-luna:
    provider: azure-small
    rpm: 450
    tpm: 450000
    max_output: 128000
    price: {input: 0.1, cached_input: 0.01, output: 0.5}
