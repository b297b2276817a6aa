# yaml-language-server: $schema=../../dist/steward.schema.json
name: prod

clusters:
  apps:
    type: nomad
    address: https://nomad.internal:4646
    credential: { secret: prod/apps/credential } # `steward init apps` fills it

    policies:
      deploy:
        rules: namespace "default" { policy = "write" }

    tokens:
      ci: { policies: [deploy] } # rotated every 8 hours into the secret prod/apps/ci
