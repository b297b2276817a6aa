/** A call to Consul. For `/v1/acl/token/self`, `kind` is `token` and `id` is `self`. A list has no id. */
export interface Call {
  readonly method: string;
  readonly path: string;
  readonly kind: string | undefined;
  readonly id: string | undefined;
  readonly query: Record<string, string>;
  readonly token: string | undefined;
  readonly body: any;
}

export interface Reply {
  readonly status: number;
  /** Parsed, if the status is 200. */
  readonly body: any;
}

export type Consul = (call: Call) => Promise<Reply>;

/** One way in which a later Consul differs from the one behind it. */
export type Rewrite = (call: Call, earlier: Consul) => Promise<Reply>;

export const idOf = (object: any): string => object.AccessorID ?? object.ID ?? object.Name;

/** A successful reply, with `change` applied to its object or to each of its list. */
export function mapObjects(reply: Reply, change: (object: any) => object): Reply {
  if (reply.status !== 200 || typeof reply.body !== 'object' || !reply.body) return reply;
  return { ...reply, body: Array.isArray(reply.body) ? reply.body.map(change) : change(reply.body) };
}

/**
 * Keeps beside the earlier Consul what that cannot store. `split` gives the fields of a write that are kept here,
 * and the stand-ins that are sent in their place. Every later reply gets the real ones back.
 */
export function keepAside(kind: string, split: (call: Call) => { kept: object; standIns?: object }): Rewrite {
  const aside = new Map<string, object>();
  return async (call, earlier) => {
    if (call.kind !== kind) return earlier(call);
    const restore = (reply: Reply) =>
      mapObjects(reply, (object) => ({ ...object, ...aside.get(idOf(object)) }));
    if (call.method !== 'PUT') return restore(await earlier(call));
    const { kept, standIns } = split(call);
    const others = Object.entries(call.body).filter(([field]) => !(field in kept));
    const reply = await earlier({ ...call, body: { ...Object.fromEntries(others), ...standIns } });
    if (reply.status === 200) aside.set(idOf(reply.body), kept);
    return restore(reply);
  };
}

export const pick = (body: object, ...fields: string[]) =>
  Object.fromEntries(Object.entries(body).filter(([field]) => fields.includes(field)));
