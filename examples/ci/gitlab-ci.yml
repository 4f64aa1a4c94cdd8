# Include from .gitlab-ci.yml. Set the variables CORDON_IMAGE, to your build of Cordon's Dockerfile, and
# DEEPSEEK_API_KEY. Give TASK when you start the job.
cordon:
  image:
    name: $CORDON_IMAGE
    entrypoint: ['']
  when: manual
  timeout: 30m
  script:
    # A copy of its own: the runner's clone belongs to another user, and its Git config holds the job's token.
    - WORK="$(mktemp -d)"
    - git -c safe.directory="$CI_PROJECT_DIR" archive HEAD | tar -x -C "$WORK"
    - cd "$WORK"
    - cordon run --policy ci --json --timeout 1500 --token-budget 2000000 -- "$TASK" > "$CI_PROJECT_DIR/run.jsonl" || CORDON_EXIT=$?
    # Also when a limit has cut the run short.
    - tar -czf "$CI_PROJECT_DIR/workspace.tar.gz" .
    - exit "${CORDON_EXIT:-0}"
  artifacts:
    when: always
    paths: [run.jsonl, workspace.tar.gz]
