// A GetCallerIdentity that one party signs and another sends. STS's answer tells the second who the first is.

import { createHash } from 'node:crypto';
import {
  GetCallerIdentityCommand,
  STSClient,
  STSServiceException,
  type STSClientConfig,
} from '@aws-sdk/client-sts';
import type { Proof } from '../../../events/login.ts';
import type { Timing } from '../../core/retry.ts';
import { callAws } from './call.ts';
import { clientSettings } from './client-settings.ts';

export const BINDING_HEADER = 'x-steward-request';

const BODY = 'Action=GetCallerIdentity&Version=2011-06-15';

/** Both sides work these out for themselves. The host is the region's own, whichever endpoint either is set to use. */
function fixedHeaders({ config }: STSClient, region: string, binding: string): Record<string, string> {
  return {
    host: config.endpointProvider({ Region: region }).url.host,
    'content-type': 'application/x-www-form-urlencoded',
    'x-amz-content-sha256': createHash('sha256').update(BODY).digest('hex'),
    [BINDING_HEADER]: binding,
  };
}

/** The account and region of this host's own calls. */
export async function whereAmI(
  timing: Timing,
  settings: STSClientConfig = {},
): Promise<{ account: string; region: string }> {
  const client = new STSClient({ ...clientSettings(), ...settings });
  const { Account = '' } = await callAws(timing, "STS's GetCallerIdentity", (options) =>
    client.send(new GetCallerIdentityCommand(), options).catch(withoutMessage),
  ).finally(() => client.destroy());
  return { account: Account, region: await client.config.region() };
}

/** Signs with the caller's credentials, for the caller's region. It sends nothing to STS. */
export async function signIdentity(timing: Timing, binding: string): Promise<Proof> {
  const client = new STSClient(clientSettings());
  const { headers } = await callAws(timing, 'Signing with your AWS credentials', async () => {
    const fixed = fixedHeaders(client, await client.config.region(), binding);
    const request = { method: 'POST', protocol: 'https:', hostname: fixed.host ?? '', path: '/', body: BODY };
    const signer = await client.config.signer();
    return signer.sign({ ...request, headers: fixed }, { signingDate: new Date(timing.clock.now()) });
  }).finally(() => client.destroy());
  return {
    authorization: headers.authorization ?? '',
    date: headers['x-amz-date'] ?? '',
    securityToken: headers['x-amz-security-token'],
  };
}

/** STS's message may quote the signed request, security token and all, so only its code is passed on. */
function withoutMessage(error: unknown): never {
  if (error instanceof STSServiceException) error.message = 'its reason is not shown';
  throw error;
}

const isVerdict = (error: unknown): error is STSServiceException =>
  error instanceof STSServiceException &&
  (error.$metadata.httpStatusCode === 403 || /Signature|Token|RequestExpired/.test(error.name));

/** Asks this host's own STS endpoint who signed. Gives their ARN, or the code with which STS refused. */
export async function askWhoSigned(
  timing: Timing,
  { authorization, date, securityToken }: Proof,
  { region, binding }: { readonly region: string; readonly binding: string },
): Promise<{ arn: string } | { refusal: string }> {
  const client: STSClient = new STSClient({
    ...clientSettings(),
    region,
    // The caller's signature takes the place of this host's.
    signer: {
      sign: (request) =>
        Promise.resolve({
          ...request,
          body: BODY,
          headers: {
            ...fixedHeaders(client, region, binding),
            'content-length': String(BODY.length),
            'x-amz-date': date,
            ...(securityToken && { 'x-amz-security-token': securityToken }),
            authorization,
          },
        }),
    },
  });
  return callAws(timing, "STS's GetCallerIdentity", (options) =>
    client.send(new GetCallerIdentityCommand(), options).then(
      ({ Arn = '' }) => ({ arn: Arn }),
      (error: unknown) => (isVerdict(error) ? { refusal: error.name } : withoutMessage(error)),
    ),
  ).finally(() => client.destroy());
}
