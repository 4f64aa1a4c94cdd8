name: Minimal
description: A lasting shell and one editor, with a fixed prompt and no compaction.
order: 3
