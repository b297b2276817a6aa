import { MANAGEMENT_METRIC } from '../lib/deployment/names.ts';
import { answerLogin } from '../lib/issuing/issue.ts';
import { addMetric, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(
  async (event, run, context) => {
    const reply = await answerLogin(run, event, context.invokedFunctionArn);
    if (run.events.some(({ type, detail }) => type === 'Token Issued' && detail.management))
      addMetric(MANAGEMENT_METRIC, 1);
    return reply;
  },
  // The log and the alarm have the issue by then, and an outage of EventBridge must not lock out whoever is on call.
  { outlivesEventBus: true },
);
