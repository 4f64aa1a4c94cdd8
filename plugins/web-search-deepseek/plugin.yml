cell: isolate
permissions: [web:provide]
hosts: ['api.deepseek.com:443']
secrets: [DEEPSEEK_API_KEY]
aliases: ['@deepseek-ai/dsh-web-search-deepseek']
