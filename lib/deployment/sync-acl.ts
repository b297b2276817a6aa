import { parameterChangePatterns } from '../../events/parameter-store.ts';
import { secretChangePatterns } from '../../events/secrets-manager.ts';
import { secretNameOf } from '../clients/aws/secret-arn.ts';
import { aclSecrets } from '../manifest/acl.ts';
import { credentialsToBootstrap } from '../manifest/bootstrap.ts';
import type { Manifest } from '../manifest/cluster.ts';
import { clustersToSync } from '../manifest/selection.ts';
import {
  inParameterStore,
  inSecretsManager,
  type AwsSource,
  type SecretSource,
} from '../values/references.ts';
import { silenceAlarm, type FunctionDescription } from './description.ts';
import { functionName } from './names.ts';

const syncedSecrets = ({ clusters }: Manifest): AwsSource[] => clusters.flatMap(aclSecrets);

/** A change's event has the secret's bare name, where the manifest may have an ARN, with or without its suffix. */
const bareNameOf = ({ secret }: SecretSource): string => secretNameOf(secret);

export const syncAcl: FunctionDescription = {
  name: 'sync-acl',
  constructId: 'SyncAcl',
  purpose: 'Syncs policies, roles and auth methods',
  timeoutSeconds: 300,
  // A manifest that declares no ACL object may have declared some before.
  isNeeded: () => true,
  clusters: (manifest) => clustersToSync(manifest),
  secrets: syncedSecrets,
  // It runs first, so it is what bootstraps a new cluster.
  awsAccess: ({ clusters }) =>
    credentialsToBootstrap(clusters).map(({ secret }) => ({
      service: 'secretsmanager',
      actions: ['CreateSecret', 'DescribeSecret', 'PutSecretValue', 'UpdateSecretVersionStage'],
      resource: secret,
    })),
  schedule: { deploymentWaits: true },
  rules(manifest) {
    const sources = syncedSecrets(manifest);
    const secrets = new Set(sources.filter(inSecretsManager).map(bareNameOf));
    const parameters = sources.filter(inParameterStore).map(({ parameter }) => parameter);
    return Object.entries({
      SecretChanged: secretChangePatterns([...secrets]),
      ParameterChanged: parameterChangePatterns(parameters),
    }).flatMap(([id, patterns]) =>
      patterns.map((pattern, index) => ({ constructId: `${id}${index + 1}`, pattern })),
    );
  },
  alarms: (steward) => [
    {
      name: 'SyncFailed',
      on: 'errors',
      advice:
        'Policies, roles or auth methods may differ from the manifest. Run `steward apply --remote --only acl`, and mend what it names.',
    },
    silenceAlarm('SyncSilent', functionName(steward, syncAcl.name)),
  ],
  workDone: ['ACL Changed'],
};
