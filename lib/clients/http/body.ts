export type Body = AsyncIterable<Uint8Array>;

/** The most that is held at once: a whole reply, or one item of a long list. */
const MAX_HELD_BYTES = 64 * 2 ** 20;
const MAX_LIST_BYTES = 2 ** 30;

export class BodyTooLong extends Error {
  constructor() {
    super('The limit for a reply is 64 MiB, and for a list of tokens 1 GiB.');
  }
}

const decode = (chunks: readonly Uint8Array[]): string => new TextDecoder().decode(Buffer.concat(chunks));

export async function readText(body: Body): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > MAX_HELD_BYTES) throw new BodyTooLong();
    chunks.push(chunk);
  }
  return decode(chunks);
}

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** Follows JSON from chunk to chunk, to find the commas between a list's items. It leaves all checking to JSON.parse. */
class ItemBoundaries {
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  lastIn(chunk: Uint8Array): number | undefined {
    let last: number | undefined;
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (this.#isEscaped) this.#isEscaped = false;
      else if (byte === QUOTE) this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = byte === BACKSLASH;
      else if (byte === OPEN_LIST || byte === OPEN_OBJECT) this.#depth++;
      else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.#depth--;
      else if (byte === COMMA && this.#depth === 1) last = index;
    }
    return last;
  }
}

/** Cuts the JSON of one long list into that of many short ones, as it arrives. If it is cut off, so is the last. */
export async function* readInPieces(body: Body): AsyncGenerator<string> {
  const boundaries = new ItemBoundaries();
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  let allBytes = 0;
  for await (const chunk of body) {
    heldBytes += chunk.length;
    allBytes += chunk.length;
    if (heldBytes > MAX_HELD_BYTES || allBytes > MAX_LIST_BYTES) throw new BodyTooLong();
    const comma = boundaries.lastIn(chunk);
    if (comma === undefined) {
      held.push(chunk);
    } else {
      yield `${decode([...held, chunk.subarray(0, comma)])}]`;
      held = [Buffer.from('['), chunk.subarray(comma + 1)];
      heldBytes = chunk.length - comma;
    }
  }
  yield decode(held);
}
