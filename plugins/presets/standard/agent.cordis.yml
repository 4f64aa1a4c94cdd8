# A coding agent. These rows are mounted once for each session.
- { id: agent-loop, name: cordon:agent-loop, required: true }
- { id: prompt, name: cordon:prompt }
- { id: tool-bash, name: cordon:tool-bash }
- { id: tool-fs, name: cordon:tool-fs }
- { id: tool-search, name: cordon:tool-search }
- { id: tool-access, name: cordon:tool-access }
