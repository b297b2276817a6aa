name: Deploy

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

jobs:
  deploy:
    # One that can reach the cluster, and has `nomad`.
    runs-on: self-hosted
    env:
      NOMAD_ADDR: https://nomad.internal:4646
    steps:
      - uses: actions/checkout@v5
      - id: jwt
        uses: actions/github-script@v8
        with:
          script: return core.getIDToken('https://nomad.internal')
          result-encoding: string
      - name: Log in to Nomad
        env:
          JWT: ${{ steps.jwt.outputs.result }}
        run: |
          token=$(nomad login -method=github -login-token="$JWT" -t '{{ .SecretID }}')
          echo "::add-mask::$token"
          echo "NOMAD_TOKEN=$token" >> "$GITHUB_ENV"
      - run: nomad job run shop.nomad.hcl
