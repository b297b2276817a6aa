import { parseEvent } from '../events/parse.ts';
import { rotationEvent } from '../events/rotation.ts';
import { runStep } from '../lib/tokens/steps.ts';
import { stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (raw, run) => {
  const event = parseEvent(rotationEvent, raw);
  await runStep(run, event);
  run.log.info(`${event.Step} is done for version ${event.ClientRequestToken} of ${event.SecretId}`);
});
