# yaml-language-server: $schema=../../dist/steward.schema.json
# One repository's main branch logs in to Nomad with the JWT that GitHub gives each job.
name: prod

clusters:
  apps:
    type: nomad
    address: https://nomad.internal:4646
    credential: { secret: prod/apps/credential }

    policies:
      deploy: { rules: 'namespace "default" { capabilities = ["list-jobs", "read-job", "submit-job"] }' }

    authMethods:
      github:
        type: JWT
        maxTokenTtl: 15m
        tokenNameFormat: github-${value.repository}-${value.run}
        config:
          jwksUrl: https://token.actions.githubusercontent.com/.well-known/jwks
          boundIssuer: [https://token.actions.githubusercontent.com]
          boundAudiences: [https://nomad.internal]
          claimMappings:
            { repository: repository, repository_id: repository_id, ref: ref, event_name: event, run_id: run }
        bindingRules:
          # Any repository on GitHub can get a JWT for this audience, so this selector is the only guard.
          - selector: value.repository_id == "123456789" and value.ref == "refs/heads/main" and value.event == "push"
            bindType: policy
            bindName: deploy
