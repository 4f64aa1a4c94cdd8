name: Creative
description: The standard tools, and more with which the model writes and runs plugins for its own session.
extends: standard
order: 4
