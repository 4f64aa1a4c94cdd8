# A coding agent. These rows are mounted once for each session.
- { id: agent-loop, name: cordon:agent-loop, required: true }
- { id: compaction, name: cordon:compaction }
- { id: prompt, name: cordon:prompt }
- { id: tool-bash, name: cordon:tool-bash }
- { id: tool-fs, name: cordon:tool-fs }
- { id: tool-search, name: cordon:tool-search }
- { id: tool-access, name: cordon:tool-access }
- { id: tool-terminal, name: cordon:tool-terminal }
- { id: tool-lsp, name: cordon:tool-lsp }
