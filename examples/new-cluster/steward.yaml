# yaml-language-server: $schema=../../dist/steward.schema.json
name: prod

clusters:
  apps: # Its address is the load balancer's, which main.tf gives the module.
    type: nomad
    bootstrap: true
    credential: { secret: prod/apps/credential }
    tls:
      ca: { secret: prod/nomad-tls/cli, field: ca }
      cert: { secret: prod/nomad-tls/cli, field: cert }
      key: { secret: prod/nomad-tls/cli, field: key }
      serverName: server.global.nomad
    nodes: {}

    policies:
      deploy:
        rules: namespace "default" { policy = "write" }

    tokens:
      ci: { policies: [deploy] }
