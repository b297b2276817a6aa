// Which changes of a config entry may let someone in (X2). The sources of intentions are judged together, in lib/marks.

import { isDeepStrictEqual } from 'node:util';
import { isEmpty, isPlainObject } from '../../core/empty.ts';
import type { Edit } from '../widening.ts';

type When = (edit: Edit, isNew: boolean) => boolean;

const itemsOf = (value: unknown): unknown[] => (isEmpty(value) ? [] : [value].flat());

const newItems = ({ before, after }: Edit): unknown[] =>
  itemsOf(after).filter((item) => !itemsOf(before).some((old) => isDeepStrictEqual(old, item)));

const grows: When = (edit) => newItems(edit).length > 0;
const wasSet: When = ({ before }) => !isEmpty(before);
const exportsMore: When = (edit) => newItems(edit).some((one) => isPlainObject(one) && one.consumers);

/** The first that applies counts. A key may be in any case, as Consul reads it. */
const OPENINGS: readonly (readonly [fields: RegExp, when: When, gain: string])[] = [
  [
    /^mutualTlsMode$/i,
    ({ after }) => after === 'permissive',
    'callers outside the mesh get in, whatever the intentions say',
  ],
  [
    /^mutualTlsMode$/i,
    ({ before, after }) => before === 'strict' && isEmpty(after),
    'callers outside the mesh get in, if the global mode is permissive',
  ],
  [
    /^allowEnablingPermissiveMutualTls$/i,
    grows,
    'whoever may write a service may open it to callers outside the mesh',
  ],
  [/^expose\./i, grows, 'callers outside the mesh reach what is exposed, whatever the intentions say'],
  [/^transparentProxy\.meshDestinationsOnly$/i, wasSet, 'services may call addresses outside the mesh'],
  [
    /^services$/i,
    exportsMore,
    'Steward cannot judge which other peers or partitions may then reach these services',
  ],
  [
    /^(listeners|services|rules|parents|hostnames)$/i,
    grows,
    'Steward cannot judge who may then reach which services through the gateway',
  ],
  [/^(members|includeLocal)$/i, grows, 'each new member gains what is allowed or exported to the group'],
  [/^envoyExtensions$/i, wasSet, 'Steward cannot judge which requests the former extensions refused'],
  [/^jwt\./i, wasSet, 'Steward cannot judge which other requests then pass, with another JWT or none'],
  [
    /^(issuer|audiences|jsonWebKeySet)/i,
    (_, isNew) => !isNew,
    'Steward cannot judge which other JWTs then pass',
  ],
];

export const opensMesh = (edit: Edit, isNew: boolean): string | undefined =>
  OPENINGS.find(([fields, when]) => fields.test(edit.field) && when(edit, isNew))?.[2];
