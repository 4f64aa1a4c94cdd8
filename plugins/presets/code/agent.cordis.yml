# After the rows of the preset that preset.yml extends.
- { id: tool-run-code, name: cordon:tool-run-code, required: true }
