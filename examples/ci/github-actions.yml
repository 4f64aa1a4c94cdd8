# Copy to .github/workflows/cordon.yml. Set the variable CORDON_IMAGE to your build of Cordon's Dockerfile, and the
# secret DEEPSEEK_API_KEY.
name: Cordon
on:
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        required: true
permissions:
  contents: read
jobs:
  cordon:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: ${{ vars.CORDON_IMAGE }}
      # The owner of the workspace on GitHub's runners.
      options: --user 1001
    steps:
      - uses: actions/checkout@v4
        with:
          # Or the job's token would be in the workspace, for the model to read.
          persist-credentials: false
      - name: Do the task
        env:
          DEEPSEEK_API_KEY: ${{ secrets.DEEPSEEK_API_KEY }}
          TASK: ${{ inputs.task }}
        run: cordon run --policy ci --json --timeout 1500 --token-budget 2000000 -- "$TASK" > "$RUNNER_TEMP/run.jsonl"
      # Git may now run whatever the model configured, so this step has no secret.
      - name: Collect the changes
        # Also when a limit has cut the run short.
        if: ${{ !cancelled() }}
        run: git add --all && git diff --cached --binary > "$RUNNER_TEMP/changes.patch"
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: cordon
          path: |
            ${{ runner.temp }}/run.jsonl
            ${{ runner.temp }}/changes.patch
