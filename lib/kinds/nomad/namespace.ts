import * as z from 'zod';
import { defineKind } from '../kind.ts';
import * as wire from '../wire.ts';
import { keepingOtherFields } from './endpoints.ts';
import { description, name, strings } from './keys.ts';

const namespace = z.strictObject({ description, meta: strings });

const fields = wire.struct({ description: wire.text('Description'), meta: wire.strings('Meta') });

export const namespaces = defineKind(z.record(name, namespace).default({}), {
  name: 'namespace',
  fields,
  collection: (context) => keepingOtherFields(context, '/v1/namespace', '/v1/namespaces', fields),
  links: [],
  isBuiltIn: (one) => one === 'default',
  // It holds jobs and data.
  pruning: 'never',
});
