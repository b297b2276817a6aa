# yaml-language-server: $schema=../../dist/steward.schema.json
# People log in to Nomad with Okta, and get the role of each group that they are in.
name: prod

clusters:
  apps:
    type: nomad
    address: https://nomad.internal:4646
    credential: { secret: prod/apps/credential }

    policies:
      read: { rules: 'namespace "*" { policy = "read" }' }
      write: { rules: 'namespace "*" { policy = "write" }' }
    roles:
      engineers: { policies: [read] }
      on-call: { policies: [write] }

    authMethods:
      okta:
        type: OIDC
        default: true
        maxTokenTtl: 8h
        tokenNameFormat: okta-${value.user}
        config:
          oidcDiscoveryUrl: https://example.okta.com
          oidcClientId: { secret: okta/nomad, field: client_id }
          oidcClientSecret: { secret: okta/nomad, field: client_secret }
          oidcEnablePkce: true # needs Nomad 1.10
          oidcScopes: [profile, groups]
          allowedRedirectUris:
            - http://localhost:4649/oidc/callback # nomad login
            - https://nomad.internal:4646/ui/settings/tokens
          claimMappings: { preferred_username: user }
          listClaimMappings: { groups: groups }
        bindingRules:
          - { selector: '"engineers" in list.groups', bindType: role, bindName: engineers }
          - { selector: '"on-call" in list.groups', bindType: role, bindName: on-call }
