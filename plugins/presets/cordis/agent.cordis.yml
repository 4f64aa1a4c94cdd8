# After the rows of the preset that preset.yml extends.
- { id: tool-cordis, name: cordon:tool-cordis, required: true }
