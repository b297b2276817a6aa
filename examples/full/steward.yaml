# yaml-language-server: $schema=../../dist/steward.schema.json
# All that Steward does, on one Nomad and one Consul cluster. Paths are relative to this file.
name: prod

clusters:
  apps:
    type: nomad
    address: https://nomad.internal:4646
    credential: { secret: prod/apps/credential }
    credentialRotation: { every: 30d }
    volumeCredential: { secret: prod/apps/volumes } # the token `volumes`, below
    tls:
      ca: { secret: nomad/tls, field: ca }
      cert: { secret: nomad/tls, field: cert }
      key: { secret: nomad/tls, field: key }
      serverName: server.global.nomad
    instanceIdAttribute: ${meta.instance_id}

    namespaces:
      payments: { description: Payment services, meta: { team: payments } }
    nodePools:
      storage: { description: Nodes with data disks }

    policies:
      deploy: { description: Submit jobs, rules: { file: ../policies/deploy.hcl } }
      volumes: { rules: { file: ../policies/volumes.hcl } }
      csi-volumes: { rules: { file: ../policies/csi-volumes.hcl } }
    roles:
      engineers: { description: On-call engineers, policies: [deploy] }

    authMethods:
      sso:
        type: OIDC
        default: true
        maxTokenTtl: 8h
        tokenNameFormat: ${auth_method_name}-${value.user}
        config:
          from: auth/sso.json
          oidcClientSecret: { secret: idp/nomad, field: client_secret }
          oidcEnablePkce: true
        bindingRules:
          - { selector: engineers in list.groups, bindType: role, bindName: engineers }
      pipelines:
        type: JWT
        maxTokenTtl: 15m
        config:
          jwtValidationPubKeys: [{ secret: pipelines/public-key }]
          boundAudiences: [nomad]
          claimMappings: { repository: repo }
        bindingRules:
          - { selector: value.repo == "example/shop", bindType: policy, bindName: deploy }

    tokens:
      ci: { policies: [deploy] }
      volumes: { policies: [volumes, csi-volumes] }
      autoscaler:
        roles: [engineers]
        rotation: { schedule: cron(0 4/8 * * ? *), window: 2h, grace: 30m }
        secretName: teams/platform/autoscaler
        deliver:
          - nomadVariable: { path: nomad/jobs/autoscaler }

    volumes:
      postgres: { namespace: payments, hostPath: /mnt/postgres, nodePool: storage, count: all }
      cache: { from: volumes/cache.hcl, count: all }
      tenant: { pluginId: mkdir, onDemand: true, releasable: true, parameters: { mode: '0750', uid: 1000 } }
    csiVolumes:
      archive:
        pluginId: ceph
        capacityMin: 10GiB
        capabilities: [{ accessMode: single-node-writer }]
        secrets: { userKey: { secret: ceph/nomad } }

  mesh:
    type: consul
    address: https://consul.internal:8501
    credential: { secret: prod/mesh/credential }
    policies:
      kv-read: { rules: 'key_prefix "app/" { policy = "read" }' }
    roles:
      web: { policies: [kv-read], serviceIdentities: [{ serviceName: web }] }
    tokens:
      web: { description: Web tier, roles: [web] }
