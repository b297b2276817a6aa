# Copy to .github/workflows/ of the repository that holds steward.yaml and a CDK app that uses the construct.
name: Steward

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  # This job runs what the pull request holds, so it gets no credential.
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { path: head, persist-credentials: false }
      - uses: actions/checkout@v5
        with: { path: base, ref: '${{ github.event.pull_request.base.sha }}', persist-credentials: false }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - run: npm ci
        working-directory: head
      - run: npx steward diff ../base/steward.yaml --format markdown > ../diff.md
        working-directory: head
      - run: cat diff.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with: { name: diff, path: diff.md }

  # A fork's pull request has no right to comment. Its diff is in the run's summary.
  comment:
    needs: diff
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with: { name: diff }
      - run: gh pr comment "$PULL_REQUEST" --body-file diff.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}

  deploy:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: steward-deploy
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - run: npm ci
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: npx cdk deploy --require-approval never
