import { createHash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';

const sha256 = (content) => createHash('sha256').update(content).digest('hex');

/** A modelled snapshot. `edit` may change its files once their sums are taken. */
export async function archiveOf(state: Buffer, edit = (files: Record<string, any>) => files) {
  const files = { 'meta.json': '{"Index":42}', 'state.bin': state };
  const SHA256SUMS = Object.entries(files)
    .map(([name, content]) => `${sha256(content)}  ${name}\n`)
    .join('');
  const tar = pack();
  for (const [name, content] of Object.entries(edit({ ...files, SHA256SUMS }))) tar.entry({ name }, content);
  tar.finalize();
  return gzipSync(await buffer(tar as any));
}

/** Gives a Consul enough to hold that its snapshot takes two parts. */
export async function fillPastOnePart({ address, token }) {
  const headers = { authorization: `Bearer ${token}` };
  for (let key = 0; key < 11; key++)
    await fetch(`${address}/v1/kv/filler/${key}`, { method: 'PUT', headers, body: randomBytes(500_000) });
}
