import { rootCertificates } from 'node:tls';

const NOWHERE = 'https://127.0.0.1:1';

/** One of each thing that leaves a record behind. Objects are named after the manifest, so that two can share agents. */
export function manifestFor(name: string, nomadAddress: string, consulAddress: string) {
  const oidcMethod = (oidcClientSecret: string | object) => ({
    type: 'OIDC',
    maxTokenTtl: '1h',
    config: {
      oidcDiscoveryUrl: NOWHERE,
      oidcClientId: 'nomad',
      oidcClientSecret,
      listClaimMappings: { groups: 'groups' },
    },
    bindingRules: [{ selector: 'engineers in list.groups', bindType: 'role', bindName: name }],
  });
  const apps = {
    type: 'nomad',
    address: nomadAddress,
    credential: { secret: `${name}/apps/credential` },
    credentialRotation: { every: '30d' },
    namespaces: { [name]: { description: 'Shop' } },
    nodePools: { [name]: { description: 'Disks' } },
    policies: { [name]: { rules: 'node { policy = "read" }' } },
    roles: { [name]: { policies: [name] } },
    // Nomad hides both secrets. The ledger knows the first by its version, and the second by a hash.
    authMethods: {
      [`${name}-sso`]: oidcMethod({ secret: 'hidden', field: 'client' }),
      [`${name}-text`]: oidcMethod('written-out'),
    },
    tokens: { ci: { roles: [name], deliver: [{ nomadVariable: { path: `${name}/ci` } }] } },
    volumes: {
      cache: { name: `${name}-cache`, pluginId: 'mkdir' },
      tenant: { name: `${name}-tenant`, pluginId: 'mkdir', onDemand: true, releasable: true },
    },
    csiVolumes: {
      [name]: {
        pluginId: 'test-csi',
        capabilities: [{ accessMode: 'single-node-writer' }],
        mountOptions: { mountFlags: ['noatime'] },
        secrets: { key: { secret: 'hidden', field: 'csi' } },
      },
    },
  };
  const mesh = {
    type: 'consul',
    address: consulAddress,
    credential: { secret: `${name}/mesh/credential` },
    policies: { [name]: { description: 'Reads keys', rules: 'key_prefix "" { policy = "read" }' } },
    roles: { [name]: { policies: [name] } },
    authMethods: {
      [name]: {
        type: 'kubernetes',
        config: {
          host: NOWHERE,
          caCert: rootCertificates[0],
          serviceAccountJwt: 'eyJhbGciOiJSUzI1NiJ9.e30.c2ln',
        },
        bindingRules: [{ selector: 'serviceaccount.name == "web"', bindType: 'role', bindName: name }],
      },
    },
    tokens: { web: { description: 'Web tier', roles: [name] } },
  };
  return { name, clusters: { apps, mesh } };
}
