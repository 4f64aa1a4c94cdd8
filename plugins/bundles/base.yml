# What every profile has: models, and the providers that work inside each session's sandbox.
- insert:
    - { id: llm-openai, name: cordon:llm-openai, required: true }
    - { id: llm-retry, name: cordon:llm-retry }
    - { id: fs, name: cordon:fs-sandbox, required: true }
    - { id: subprocess, name: cordon:subprocess-sandbox, required: true }
    - { id: shell, name: cordon:shell, required: true }
    - { id: terminals, name: cordon:terminals-sandbox }
    - { id: lsp, name: cordon:lsp-sandbox }
    - { id: web-search-deepseek, name: cordon:web-search-deepseek, disabled: true }
