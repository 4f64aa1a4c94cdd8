# Two tools, a fixed prompt and no compaction: the model with as little around it as can be.
- { id: agent-loop, name: cordon:agent-loop, required: true }
- id: persona
  name: cordon:persona
  config:
    text: You are a software engineer. You work in {{cwd}}, with a shell and a file editor, until the task is done.
    complete: true
    includeRuntimeContext: false
- { id: persistent-bash, name: cordon:tool-bash-persistent }
- { id: str-replace-editor, name: cordon:tool-str-replace-editor }
