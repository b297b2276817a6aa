// For each thing that a Nomad policy can allow, a real call that takes it. Most fail after the check, and change nothing.
import { randomUUID } from 'node:crypto';

export const NAMESPACES = ['a', 'b', 'ab', 'abb', 'ba', 'z'];
export const VARIABLES = [
  'a',
  'a/b',
  'a/z',
  'z/b',
  'z',
  'nomad/jobs',
  'nomad/jobs/web',
  'nomad/jobs/web/g/t',
  'nomad/jobs/z',
];
/** Where the job `web` runs. */
export const HOME = 'ab';
/** Where every token may submit jobs, which a mount takes too. */
export const MOUNTS = 'mounts';

export const jobIn = (Namespace: string, group: object = {}) => ({
  ID: 'web',
  Namespace,
  TaskGroups: [
    {
      Name: 'g',
      Tasks: [
        {
          Name: 't',
          Driver: 'raw_exec',
          Config: { command: '/bin/sleep', args: ['3600'] },
          Identity: { File: true },
        },
      ],
      ...group,
    },
  ],
});

type Request = [method: string, path: string, body?: object];

export interface Call {
  type: string;
  verb: string;
  name: string;
  request: Request;
  /** For a list, which leaves out what may not be seen. */
  shows?: (reply: any) => boolean;
}

const ID = randomUUID();
const register = (Job: object): Request => ['POST', 'jobs', { Job, EnforceIndex: true, JobModifyIndex: 1 }];

const inAnyNamespace = (Namespace: string): Record<string, Request> => ({
  'list-jobs': ['GET', 'jobs'],
  'read-job': ['GET', 'job/none'],
  'parse-job': ['POST', 'jobs/parse', { JobHCL: 'job {' }],
  'submit-job': register(jobIn(Namespace)),
  'register-job': register(jobIn(Namespace)),
  'plan-job': ['POST', 'job/web/plan', { Job: jobIn(Namespace) }],
  'deregister-job': ['DELETE', 'job/none'],
  'purge-job': ['DELETE', 'job/none?purge=true'],
  'evaluate-job': ['POST', 'job/none/evaluate', { JobID: 'none' }],
  'revert-job': ['POST', 'job/none/revert', { JobID: 'none' }],
  'stable-job': ['POST', 'job/none/stable', { JobID: 'none' }],
  'tag-job-version': ['POST', 'job/none/versions/v1/tag', { Version: 0 }],
  'dispatch-job': ['POST', 'job/none/dispatch', {}],
  'force-periodic-job': ['POST', 'job/none/periodic/force'],
  'scale-job': ['POST', 'job/none/scale', { Count: 1, Target: { Group: 'g' } }],
  'read-job-scaling': ['GET', 'job/none/scale'],
  'list-scaling-policies': ['GET', 'scaling/policies'],
  'read-scaling-policy': ['GET', `scaling/policy/${ID}`],
  'delete-service-registration': ['DELETE', 'service/none/none'],
  'csi-list-volume': ['GET', 'volumes?type=csi'],
  'csi-read-volume': ['GET', 'volume/csi/none'],
  'host-volume-read': ['GET', `volume/host/${ID}`],
  'host-volume-create': ['PUT', 'volume/host/create', { Volume: { Namespace } }],
  'host-volume-register': ['PUT', 'volume/host/register', { Volume: { Namespace } }],
  'host-volume-delete': ['DELETE', `volume/host/${ID}`],
});

const atHome = (allocation: string, DeploymentID: string): Record<string, Request> => ({
  'read-fs': ['GET', `client/fs/ls/${allocation}`],
  'read-logs': ['GET', `client/fs/logs/${allocation}?task=none&type=stdout`],
  'alloc-lifecycle': ['POST', `client/allocation/${allocation}/signal`, { Task: 'none', Signal: 'SIGCONT' }],
  'gc-allocation': ['GET', `client/allocation/${allocation}/gc`],
  'fail-deployment': ['POST', `deployment/fail/${DeploymentID}`],
  'pause-deployment': ['POST', `deployment/pause/${DeploymentID}`, { DeploymentID, Pause: true }],
  'promote-deployment': ['POST', `deployment/promote/${DeploymentID}`, { DeploymentID, All: true }],
});

const OF_THE_CLUSTER: Record<string, Request> = {
  'agent read': ['GET', 'agent/self'],
  'agent write': ['POST', 'agent/force-leave?node=none'],
  'node read': ['GET', 'nodes'],
  'node write': ['POST', `node/${ID}/purge`],
  'operator read': ['GET', 'operator/scheduler/configuration'],
  'operator write': ['PUT', 'operator/scheduler/configuration?cas=1', {}],
  'operator snapshot-save': ['GET', 'operator/snapshot'],
  'operator keyring-read': ['GET', 'operator/keyring/keys'],
  'operator keyring-delete': ['DELETE', `operator/keyring/key/${ID}`],
  'plugin list': ['GET', 'plugins?type=csi'],
  'plugin read': ['GET', 'plugin/csi/none'],
};

const callsOf = (type: string, name: string, requests: Record<string, Request>, namespace?: string): Call[] =>
  Object.entries(requests).map(([verb, [method, path, body]]) => {
    const query = namespace ? `${path.includes('?') ? '&' : '?'}namespace=${namespace}` : '';
    return { type, verb, name, request: [method, path + query, body] };
  });

export const variableCalls = (namespace: string): Call[] =>
  VARIABLES.flatMap((Path) => {
    const requests: Record<string, Request> = {
      read: ['GET', `var/${Path}`],
      write: ['PUT', `var/${Path}?cas=1`, { Items: { a: 'b' } }],
      destroy: ['DELETE', `var/${Path}?cas=1`],
      list: ['GET', `vars?prefix=${Path}`],
    };
    const shows = (reply: any[]) => reply.some((variable) => variable.Path === Path);
    return callsOf('variable', `${namespace}\0${Path}`, requests, namespace).map((call) =>
      call.verb === 'list' ? { ...call, shows } : call,
    );
  });

const mounting = (Source: string, ReadOnly: boolean) =>
  register(jobIn(MOUNTS, { Volumes: { v: { Name: 'v', Type: 'host', Source, ReadOnly } } }));

/** `deployment` is one that has ended. */
export const nomadCalls = (allocation: string, deployment: string): Call[] => [
  ...NAMESPACES.flatMap((name) => [
    ...callsOf('namespace', name, inAnyNamespace(name), name),
    ...variableCalls(name),
    ...callsOf('node_pool', name, {
      read: ['GET', `node/pool/${name}`],
      write: ['PUT', 'node/pools', { Name: name, Description: 'too long'.repeat(50) }],
      delete: ['DELETE', `node/pool/${name}`],
    }),
    ...callsOf(
      'host_volume',
      name,
      { 'mount-readonly': mounting(name, true), 'mount-readwrite': mounting(name, false) },
      MOUNTS,
    ),
  ]),
  ...callsOf('namespace', HOME, atHome(allocation, deployment), HOME),
  ...Object.entries(OF_THE_CLUSTER).map(([key, request]) => {
    const [type = '', verb = ''] = key.split(' ');
    return { type, verb, name: '', request };
  }),
];
