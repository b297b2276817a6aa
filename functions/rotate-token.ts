import { parseEvent } from '../events/parse.ts';
import { rotationEvent } from '../events/rotation.ts';
import { runRotationStep } from '../lib/tokens/rotation/rotation-function.ts';
import { stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (raw, run) => {
  const event = parseEvent(rotationEvent, raw);
  await runRotationStep(run, event);
  run.log.info(`${event.Step} is done for version ${event.ClientRequestToken} of ${event.SecretId}`);
});
