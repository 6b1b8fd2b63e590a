# A GitHub Actions workflow that fails a pull request whose agent behaves worse than that of its base branch.
# Copy it to .github/workflows/. It passes actionlint 1.7.12, which predates v7 of checkout and setup-node and so
# does not check their inputs. It has not been run on GitHub.
name: agent behaviour
on: pull_request
permissions:
  contents: read
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      # The suite runs the pull request's code, which has no use for the repository's token.
      - uses: actions/checkout@v7
        with: { path: candidate, persist-credentials: false }
      - uses: actions/checkout@v7
        with: { path: baseline, ref: "${{ github.base_ref }}", persist-credentials: false }
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      # Your own suite writes spans that have a task.id to the file that it is given.
      # One trial of each task will do, if that makes 20 runs or more.
      - name: Run the suite on both sides
        run: |
          for side in baseline candidate; do
            (cd "$side" && npm ci && npm run tasks -- "../$side.jsonl")
          done
      # agent-fsm is one of your devDependencies. The job fails if the candidate is worse (exit code 2), if a side has
      # too few runs to tell (3), or on an error (1).
      # Add "--fail-on cost,task-change" to fail on a rise in cost, or on a task that gains a finding or loses a write.
      # Add "--config baseline/agent-fsm.yaml" to apply your rules as the base branch has them.
      - name: Compare
        run: >
          candidate/node_modules/.bin/agent-fsm compare baseline.jsonl candidate.jsonl
          --group-by task.id --markdown -o comparison.html >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: { name: comparison, path: comparison.html }
