# yaml-language-server: $schema=../../dist/steward.schema.json
# Nomad's services and tasks log in to Consul with their workload identities, as after `nomad setup consul`.
name: prod

clusters:
  mesh:
    type: consul
    address: https://consul.internal:8501
    credential: { secret: prod/mesh/credential }

    policies:
      policy-nomad-tasks: # what a task's templates may read. Narrow it
        rules: |
          node_prefix "" { policy = "read" }
          service_prefix "" { policy = "read" }
          key_prefix "" { policy = "read" }
    roles:
      nomad-default-tasks: { policies: [policy-nomad-tasks] } # one for each Nomad namespace

    authMethods:
      nomad-workloads: # no maxTokenTtl: Nomad never renews these tokens
        type: jwt
        displayName: nomad-workloads
        tokenLocality: local
        config:
          jwksUrl: https://nomad.internal:4646/.well-known/jwks.json
          jwtSupportedAlgs: [RS256]
          boundAudiences: [consul.io]
          claimMappings:
            consul_namespace: consul_namespace
            nomad_job_id: nomad_job_id
            nomad_namespace: nomad_namespace
            nomad_service: nomad_service
            nomad_task: nomad_task
        bindingRules:
          services:
            selector: '"nomad_service" in value'
            bindType: service
            bindName: ${value.nomad_service}
          tasks:
            selector: '"nomad_service" not in value'
            bindType: role
            bindName: nomad-${value.nomad_namespace}-tasks
