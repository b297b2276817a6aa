import { Readable } from 'node:stream';
import * as sdk from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { MINUTE, SECOND, type Clock } from '../../core/clock.ts';
import { hasCode, messageOf, StewardError } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import type { Body } from '../http/body.ts';
import { callAws, ignore } from './call.ts';

export interface ObjectVersion {
  readonly key: string;
  readonly version: string;
  /** It is what a read of its key gives: not an older version, and not a delete marker. */
  readonly isCurrent: boolean;
  readonly bytes: number;
}

export interface UnfinishedUpload {
  readonly key: string;
  readonly id: string;
}

/** An object has no bound on its size, so only silence and the run's deadline end a call. */
const TIMEOUTS = { connectionTimeout: 3 * SECOND, socketTimeout: MINUTE };
/** The SDK measures skew in whole seconds, which would shuffle the saves of a host that keeps good time. */
const LEAST_SKEW = MINUTE;

/** Ends every call with `signal`. Closing the client is not enough, since a large part has a connection of its own. */
class AbortingHandler extends NodeHttpHandler {
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    super(TIMEOUTS);
    this.#signal = signal;
  }

  override handle(request: Parameters<NodeHttpHandler['handle']>[0]): ReturnType<NodeHttpHandler['handle']> {
    return super.handle(request, { abortSignal: this.#signal });
  }
}

function withRemedy(error: unknown, owner: string): unknown {
  if (hasCode(error, 'NoSuchBucket')) {
    return new StewardError('NoSuchBucket', messageOf(error), {
      remedy:
        'Check its name, in `snapshots.bucket` or --from. If a stack made it, delete its parameter under /steward/NAME/snapshot-buckets.',
    });
  }
  if (!hasCode(error, 'AccessDenied')) return error;
  // S3 gives the same answer as to a caller who lacks the right.
  return new StewardError('AccessDenied', messageOf(error), {
    remedy: `If the account ${owner} does not own the bucket, set \`snapshots.bucket\` and \`bucketOwner\`.`,
  });
}

/** The calls that Steward makes to one bucket of S3. S3 refuses each of them unless `owner` owns the bucket. */
export class Bucket {
  readonly name: string;
  readonly #target: { readonly Bucket: string; readonly ExpectedBucketOwner: string };
  readonly #client: sdk.S3Client;
  readonly #clock: Clock;

  constructor(timing: Timing, name: string, owner: string, settings: sdk.S3ClientConfig = {}) {
    this.name = name;
    this.#clock = timing.clock;
    this.#target = { Bucket: name, ExpectedBucketOwner: owner };
    this.#client = new sdk.S3Client({
      maxAttempts: 1,
      requestHandler: new AbortingHandler(timing.signal),
      followRegionRedirects: true,
      ...settings,
    });
    // `Upload` makes calls of its own, so the retries and the deadline are the client's, and not each call's.
    const { signal } = timing;
    signal.addEventListener('abort', () => this.#client.destroy());
    this.#client.middlewareStack.add(
      (next, { commandName = '' }) =>
        (request) =>
          callAws(timing, `S3's ${commandName.replace(/Command$/, '')} in ${name}`, async () => {
            signal.throwIfAborted();
            return next(request).finally(() => signal.throwIfAborted());
          }).catch((error: unknown) => Promise.reject(withRemedy(error, owner))),
      { step: 'initialize', priority: 'high' },
    );
  }

  /** The time by S3's clock, within a minute, once a call has been made. The host's own may be hours off. */
  now(): number {
    const { systemClockOffset: skew } = this.#client.config;
    return this.#clock.now() + (Math.abs(skew) > LEAST_SKEW ? skew : 0);
  }

  async blocksPublicAccess(): Promise<boolean> {
    const reply = await this.#client
      .send(new sdk.GetPublicAccessBlockCommand(this.#target))
      .catch(ignore('NoSuchPublicAccessBlockConfiguration'));
    const { BlockPublicAcls, BlockPublicPolicy, IgnorePublicAcls, RestrictPublicBuckets } =
      reply?.PublicAccessBlockConfiguration ?? {};
    return [BlockPublicAcls, BlockPublicPolicy, IgnorePublicAcls, RestrictPublicBuckets].every(Boolean);
  }

  /** Every version and delete marker under a prefix. In a bucket without versioning, each object has one version. */
  async versions(Prefix: string): Promise<ObjectVersion[]> {
    const versions: ObjectVersion[] = [];
    let page: Partial<sdk.ListObjectVersionsOutput> = {};
    do {
      const after = { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker };
      page = await this.#client.send(
        new sdk.ListObjectVersionsCommand({ ...this.#target, Prefix, ...after }),
      );
      for (const { Key = '', VersionId = 'null', IsLatest = false, Size = 0 } of page.Versions ?? [])
        versions.push({ key: Key, version: VersionId, isCurrent: IsLatest, bytes: Size });
      for (const { Key = '', VersionId = 'null' } of page.DeleteMarkers ?? [])
        versions.push({ key: Key, version: VersionId, isCurrent: false, bytes: 0 });
    } while (page.IsTruncated);
    return versions;
  }

  /** The first thousand under a prefix. */
  async unfinishedUploads(Prefix: string): Promise<UnfinishedUpload[]> {
    const command = new sdk.ListMultipartUploadsCommand({ ...this.#target, Prefix });
    const { Uploads = [] } = await this.#client.send(command);
    return Uploads.map(({ Key = '', UploadId = '' }) => ({ key: Key, id: UploadId }));
  }

  /** The call is made when the first bytes are asked for. */
  async *read(Key: string): Body {
    const { Body: body } = await this.#client.send(new sdk.GetObjectCommand({ ...this.#target, Key }));
    try {
      if (body instanceof Readable) yield* body;
    } catch (error) {
      throw new StewardError('unreachable', `s3://${this.name}/${Key} was cut off: ${messageOf(error)}`, {
        remedy: 'Check the network, and run it again.',
        retry: 'now-if-harmless',
      });
    }
  }

  /** Holds a few parts in memory at a time. The object comes to exist only if `content` ends without an error. */
  async write(Key: string, content: string | Body): Promise<void> {
    const body = typeof content === 'string' ? content : Readable.from(content, { highWaterMark: 1 });
    try {
      await new Upload({ client: this.#client, params: { ...this.#target, Key, Body: body } }).done();
    } catch (error) {
      // `Upload` would report a failure to clean up in place of the failure that called for it.
      throw body instanceof Readable && body.errored instanceof StewardError ? body.errored : error;
    }
  }

  /** Frees its bytes, which a deletion by the key alone does not in a bucket with versioning. */
  async delete({ key, version }: ObjectVersion): Promise<void> {
    await this.#client.send(new sdk.DeleteObjectCommand({ ...this.#target, Key: key, VersionId: version }));
  }

  async abort({ key, id }: UnfinishedUpload): Promise<void> {
    const command = new sdk.AbortMultipartUploadCommand({ ...this.#target, Key: key, UploadId: id });
    await this.#client.send(command).catch(ignore('NoSuchUpload'));
  }
}
