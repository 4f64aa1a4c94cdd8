# One task from the command line.
- insert:
    - { id: headless, name: cordon:headless, required: true }
