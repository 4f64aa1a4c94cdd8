cell: isolate
permissions: [services:own]
hosts: ['api.deepseek.com:443']
secrets: [DEEPSEEK_API_KEY]
aliases: ['@deepseek-ai/dsh-web-search-deepseek']
