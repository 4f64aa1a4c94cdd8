# What every profile has: models, and the providers that work inside each session's sandbox.
- insert:
    - { id: llm-openai, name: cordon:llm-openai, required: true }
    - { id: llm-retry, name: cordon:llm-retry }
    - { id: compaction, name: cordon:compaction }
    - { id: fs, name: cordon:fs-sandbox, required: true }
    - { id: subprocess, name: cordon:subprocess-sandbox, required: true }
    - { id: shell, name: cordon:shell, required: true }
