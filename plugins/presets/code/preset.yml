name: Code
description: The standard tools, called from TypeScript programs that the model writes.
extends: standard
order: 2
