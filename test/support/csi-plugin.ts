/** A CSI plugin with no storage behind it. It logs each call about a volume to the file that it is given. */
import { appendFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import grpc from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

const [CONTROLLER, TOPOLOGY] = [1, 2];
const [CREATE, SNAPSHOT, CLONE, EXPAND] = [1, 5, 7, 9];
const LARGEST = 100 * 2 ** 30;

const capabilities = (...types: number[]) => ({ capabilities: types.map((type) => ({ kind: { type } })) });

function capacityFor({ capacity: { min = 0 } = {} }) {
  if (min > LARGEST) throw new Error('there is no room');
  return min;
}

const answers = {
  GetPluginInfo: () => ({ name: 'test.csi.example', version: '1.0.0' }),
  GetPluginCapabilities: () => capabilities(CONTROLLER, TOPOLOGY),
  Probe: () => ({}),
  NodeGetInfo: () => ({ id: 'node', topology: { segments: { zone: 'a' } } }),
  NodeGetCapabilities: () => capabilities(),
  ControllerGetCapabilities: () => capabilities(CREATE, SNAPSHOT, CLONE, EXPAND),
  ValidateVolumeCapabilities: () => ({}),
  ControllerExpandVolume: (request) => ({ capacity: capacityFor(request) }),
  DeleteVolume: () => ({}),
  CreateVolume(request) {
    if (request.parameters?.refuse) throw new Error(`cannot log in with ${JSON.stringify(request.secrets)}`);
    const topologies = request.topologies?.required;
    return {
      volume: {
        id: `disk-${request.name}`,
        capacity: capacityFor(request),
        context: { by: 'plugin' },
        topologies,
      },
    };
  },
};

const handlers = Object.fromEntries(
  Object.entries(answers).map(([method, answer]) => [
    method,
    ({ request }, reply) => {
      if (method.includes('Volume'))
        appendFileSync(process.argv[2], `${JSON.stringify({ method, ...request })}\n`);
      try {
        reply(null, answer(request));
      } catch (error: any) {
        reply({ code: grpc.status.INVALID_ARGUMENT, details: error.message });
      }
    },
  ]),
);

const definitions: any = loadSync(fileURLToPath(new URL('csi.proto', import.meta.url)), { longs: Number });
const server = new grpc.Server();
for (const service of ['Identity', 'Controller', 'Node'])
  server.addService(definitions[`csi.v1.${service}`], handlers);
server.bindAsync(process.env.CSI_ENDPOINT!, grpc.ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
});
