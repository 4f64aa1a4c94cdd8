cell: worker
permissions: [llm:provide]
# A key under any other name needs a rule in the user's policy.
secrets: [DEEPSEEK_API_KEY, OPENAI_API_KEY, '*_API_KEY']
environment:
  - DEEPSEEK_BASE_URL
  - OPENAI_BASE_URL
  - HTTPS_PROXY
  - https_proxy
  - HTTP_PROXY
  - http_proxy
  - NO_PROXY
  - no_proxy
aliases: ['@deepseek-ai/dsh-llm-deepseek']
