import { clustersWithAccess } from '../manifest/declared-access.ts';
import type { FunctionDescription } from './description.ts';
import { functionName, MANAGEMENT_METRIC } from './names.ts';

/** A function of its own, since its reply holds a secret and no other's does. */
export const issueToken: FunctionDescription = {
  name: 'issue-token',
  constructId: 'IssueToken',
  purpose: 'Issues short tokens to the AWS roles that the manifest names',
  timeoutSeconds: 60,
  isNeeded: (manifest) => clustersWithAccess(manifest).length > 0,
  clusters: clustersWithAccess,
  alsoCalls: ['sts'],
  alarms(steward) {
    const lambdaName = functionName(steward, issueToken.name);
    return [
      {
        name: 'ManagementIssued',
        on: { metric: MANAGEMENT_METRIC, statistic: 'Sum' },
        advice: `Someone was issued a token with management rights, and can make others that outlive it. The "Token Issued" line in the log of ${lambdaName} says who and why. Afterwards, run \`steward audit --remote\`.`,
      },
      {
        name: 'IssueFailed',
        on: 'errors',
        advice: `Someone asked for a token, and ${lambdaName} could neither issue nor refuse it. Mend what the "Token Issue Failed" line in its log names.`,
      },
    ];
  },
  workDone: ['Token Issued'],
  query: {
    title: 'Who was issued what?',
    queryLines: [
      'filter message in ["Token Issued", "Token Refused"]',
      'fields @timestamp, message, detail.identity as identity, detail.cluster as cluster, detail.access as access, detail.reason as reason, detail.expirationTime as expires, detail.error.code as refusal',
      'sort @timestamp desc',
      'limit 200',
    ],
  },
};
