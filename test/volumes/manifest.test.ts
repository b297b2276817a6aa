import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { NomadCluster } from '../../lib/manifest/cluster.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { volumeSecrets } from '../../lib/manifest/volumes.ts';
import { folderWith } from '../support/steward.ts';

function load(keys: object, files = {}) {
  const manifest = { name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } };
  const loaded = loadManifest(join(folderWith({ 'steward.json': manifest, ...files }), 'steward.json'));
  // A deployment carries the document, and its function parses that again.
  expect(loadManifest(loaded.document as object).manifest).toEqual(loaded.manifest);
  return { ...loaded, cluster: loaded.manifest.clusters[0] as NomadCluster };
}

function hostSpec(spec: string, beside = {}) {
  const { cluster, warnings } = load(
    { volumes: { key: { from: 'spec.hcl', ...beside } } },
    { 'spec.hcl': spec },
  );
  return { ...cluster.volumes[0], warnings };
}

describe('a spec for `nomad volume`', () => {
  test('is read as people write it', () => {
    const volume = hostSpec(`
      # made from the template
      id        = "ebs_prod_db1" // Nomad would take this for an update
      type      = "host"
      name      = "example_volume[0]"
      plugin_id = "mkdir"
      node_id   = ""
      capacity_min = "10GiB"
      capacity_max = "20G"
      capability {
        access_mode     = "single-node-writer"
        attachment_mode = "file-system"
      }
      capability {
        access_mode     = "single-node-reader-only"
        attachment_mode = "block-device"
      }
      constraint {
        attribute = "\${attr.unique.hostname}"
        value     = "db-1"
      }
      constraint {
        attribute = "\${attr.kernel.name}"
        operator  = "=="
        value     = "linux"
      }
      constraint {
        attribute = "\${attr.nomad.version}"
        semver    = ">= 1.10.0"
      }
      parameters = {
        mode = 0750
        uid  = 0
        type = "ssd"
      }`);
    expect(volume).toMatchObject({
      name: 'example_volume[0]',
      namespace: 'default',
      pluginId: 'mkdir',
      capacityMin: 10 * 2 ** 30,
      capacityMax: 20e9,
      capabilities: [{ accessMode: 'single-node-writer' }, { attachmentMode: 'block-device' }],
      constraints: [
        { attribute: '${attr.unique.hostname}', operator: '=', value: 'db-1' },
        { attribute: '${attr.kernel.name}', operator: '==', value: 'linux' },
        { attribute: '${attr.nomad.version}', operator: 'semver', value: '>= 1.10.0' },
      ],
      parameters: { mode: '0750', uid: '0', type: 'ssd' },
      warnings: [expect.stringMatching(/spec\.hcl.* has an `id`, which is ignored/)],
    });
  });

  test('with a host_path is a registration, and loses its plugin', () => {
    const spec =
      'type = "host"\nplugin_id = "mkdir"\nhost_path = "/srv/a"\ncapacity = "50mb"\nparameters {\n}\n';
    expect(hostSpec(spec)).toMatchObject({
      name: 'key',
      pluginId: undefined,
      hostPath: '/srv/a',
      capacity: 50e6,
      capabilities: [{ accessMode: 'single-node-writer', attachmentMode: 'file-system' }],
    });
  });

  test('has a `capacity` only for a path, which may stand beside it', () => {
    const spec = 'plugin_id = "mkdir"\ncapacity = "1G"';
    expect(hostSpec(spec).warnings).toEqual([expect.stringContaining('`capacity`, which is ignored')]);
    expect(hostSpec(spec, { hostPath: '/srv/a' })).toMatchObject({ capacity: 1e9, warnings: [] });
  });

  test('may be JSON, and the keys beside it win', () => {
    const spec = {
      type: 'host',
      name: 'a',
      plugin_id: 'mkdir',
      capacity_max: 1024,
      constraint: { attribute: '${meta.rack}', regexp: '^r' },
      parameters: { gid: 1000 },
    };
    expect(hostSpec(JSON.stringify(spec), { name: 'b', count: 'all' })).toMatchObject({
      name: 'b',
      count: 'all',
      capacityMax: 1024,
      constraints: [{ operator: 'regexp', value: '^r' }],
      parameters: { gid: '1000' },
    });
  });

  test.each([
    ['type = "csi"\nplugin_id = "ebs"', /type is not "host"/],
    ['host_path = "/a"\nnode_id = NODE_ID\n', /spec\.hcl:\d+:\d+: not valid HCL/],
    ['host_path = "/a"\nnode_id = "TODO"', /spec\.hcl:2: .*nodeId must be a node's id/],
    [
      'plugin_id = "mkdir"\naccess_mode = "single-node-writer"',
      /spec\.hcl:2: .*belongs in a `capability` block/,
    ],
    ['plugin_id = "mkdir"\nconstraint = "linux"', /must be a block/],
  ])('is refused with a position: %j', (spec, message) => {
    expect(() => hostSpec(spec)).toThrow(message);
  });

  test('for a CSI volume keeps its id, and its topologies', () => {
    const spec = `
      id = "mysql[0]"
      name = "database"
      type = "csi"
      plugin_id = "ebs"
      capability {
        access_mode     = "multi-node-multi-writer"
        attachment_mode = "file-system"
      }
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
      topology_request {
        required {
          topology { segments { rack = "R2" } }
          topology { segments = { rack = "R1", "topology.ebs.csi.aws.com/zone" = "us-east-1a" } }
        }
        preferred {
          topology { segments { rack = "R1" } }
        }
      }
      secrets { password = "literal" }`;
    const { cluster, localSecrets } = load({ csiVolumes: { db: { from: 'db.hcl' } } }, { 'db.hcl': spec });
    expect(cluster.csiVolumes[0]).toMatchObject({
      id: 'mysql[0]',
      name: 'database',
      mountOptions: { fsType: 'ext4', mountFlags: ['noatime'] },
      topologyRequest: {
        required: [
          { segments: { rack: 'R2' } },
          { segments: { rack: 'R1', 'topology.ebs.csi.aws.com/zone': 'us-east-1a' } },
        ],
        preferred: [{ segments: { rack: 'R1' } }],
      },
    });
    expect(localSecrets).toHaveLength(1);
  });
});

const constrained = (operator: string, value = 'x', attribute = '${meta.a}') => ({
  constraints: [{ attribute, operator, value }],
});

test.each([
  [{ pluginId: null }, /needs `hostPath`.* or `pluginId`/],
  [{ pluginId: '../sh' }, /pluginId must be the name of a plugin/],
  [{ hostPath: 'data' }, /hostPath must be an absolute path/],
  [{ hostPath: '/srv/{id}' }, /only with `onDemand`/],
  [{ releasable: true }, /releasable needs `onDemand`/],
  [{ count: 0 }, /count must be a whole number from 1, or `all`/],
  [{ count: 2, nodeId: 'abcd' }, /more than 1 beside `nodeId`/],
  [{ nodePool: 'all' }, /nodePool cannot be `all`/],
  [{ capacity: '1G' }, /capacity describes a `hostPath`/],
  [{ capacityMin: '1GiB', capacityMax: '1G' }, /`capacityMax` at least as large/],
  [constrained('distinct_hosts'), /operator cannot be "distinct_hosts"/],
  [constrained('is_set'), /value means nothing to `is_set`/],
  [constrained('semver', '~> 1.0'), /not a range that `semver` takes/],
  [constrained('=', 'x', 'meta.a'), /attribute must be one of/],
  [constrained('=', '${node.name}'), /value must be plain text, or one of/],
])('a host volume is refused: %j', (keys, message) => {
  expect(() => load({ volumes: { a: { pluginId: 'mkdir', ...keys } } })).toThrow(message);
});

const csi = { pluginId: 'ebs', capabilities: { accessMode: 'single-node-writer' } };

test.each([
  [{ a: { pluginId: 'ebs' } }, /capabilities is missing/],
  [{ a: { ...csi, snapshotId: 's', cloneId: 'c' } }, /only one of/],
  [{ a: { ...csi, context: { a: 'b' } } }, /context needs `externalId`/],
  [{ 'a/delete': csi }, /Leave out slashes/],
  [{ a: csi, b: { ...csi, id: 'a' } }, /same id and namespace as "a"/],
])('a CSI volume is refused: %j', (csiVolumes, message) => {
  expect(() => load({ csiVolumes })).toThrow(message);
});

test('the secrets of CSI volumes are known without a client, for grants', () => {
  const secrets = { user: { secret: 'ceph', field: 'user' }, key: { env: 'KEY' } };
  const context = { server: { secret: 'nas' }, share: '/media' };
  const { cluster } = load({ csiVolumes: { a: { ...csi, secrets, register: true, context } } });
  expect(volumeSecrets(cluster)).toEqual([{ secret: 'ceph', field: 'user' }, { secret: 'nas' }]);
});
