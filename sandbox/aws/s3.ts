import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { AwsFault } from './fault.ts';
import { byName, operation } from './operations.ts';

const MIN_PART_BYTES = 5 * 2 ** 20;
const PAGE_SIZE = 1000;

const InBucket = z.object({ Bucket: z.string(), ExpectedBucketOwner: z.string().optional() });
const OnKey = InBucket.extend({ Key: z.string() });
const Put = OnKey.extend({ Body: z.instanceof(Buffer) });
const Delete = OnKey.extend({ versionId: z.string().optional() });
const OnUpload = OnKey.extend({ uploadId: z.string() });
const OnUploadWithBody = OnUpload.extend({ Body: Put.shape.Body, partNumber: z.coerce.number().default(0) });
const List = InBucket.extend({
  prefix: z.string().default(''),
  'key-marker': z.string().optional(),
  'version-id-marker': z.string().optional(),
});

export interface StoredVersion {
  readonly Key: string;
  readonly VersionId: string;
  /** Absent for a delete marker. */
  parts?: Buffer[];
}

export interface StoredBucket {
  owner: string;
  isVersioned: boolean;
  blocksPublicAccess: boolean;
  /** The newest first. */
  versions: StoredVersion[];
  /** The unfinished ones, by id. */
  readonly uploads: Map<string, { readonly Key: string; readonly parts: Map<number, Buffer> }>;
}

const sizeOf = (parts: readonly Buffer[]): number => parts.reduce((sum, { length }) => sum + length, 0);

/** The operations of S3 that Steward uses. Buckets are held in memory. */
export class S3 {
  readonly #buckets = new Map<string, StoredBucket>();
  readonly #account: string;

  constructor(account: string) {
    this.#account = account;
  }

  readonly perform = byName({
    GetPublicAccessBlock: operation(InBucket, (input) => this.#publicAccessBlock(input)),
    ListObjectVersions: operation(List, (input) => this.#pageOfVersions(input)),
    ListMultipartUploads: operation(List, (input) => this.#listUploads(input)),
    GetObject: operation(OnKey, (input) => ({ Body: this.getObject(input) })),
    PutObject: operation(Put, (input) => this.putObject(input)),
    DeleteObject: operation(Delete, (input) => this.deleteObject(input)),
    CreateMultipartUpload: operation(OnKey, (input) => this.createMultipartUpload(input)),
    UploadPart: operation(OnUploadWithBody, (input) => {
      this.#partsOf(input).set(input.partNumber, input.Body);
      return {};
    }),
    CompleteMultipartUpload: operation(OnUploadWithBody, (input) => this.#complete(input)),
    AbortMultipartUpload: operation(OnUpload, (input) => this.#endUpload(input)),
  });

  /** By default, it is as the stack makes one. What it returns is the bucket itself, to inspect or to change. */
  createBucket(name: string, settings: Partial<StoredBucket> = {}): StoredBucket {
    const usual = { owner: this.#account, isVersioned: true, blocksPublicAccess: true };
    const bucket = { ...usual, versions: [], uploads: new Map(), ...settings };
    this.#buckets.set(name, bucket);
    return bucket;
  }

  getObject(input: z.infer<typeof OnKey>): Buffer {
    const parts = this.#bucketOf(input).versions.find(({ Key }) => Key === input.Key)?.parts;
    if (!parts) throw new AwsFault('NoSuchKey', 'There is no such key.', 404);
    return Buffer.concat(parts);
  }

  putObject(input: z.infer<typeof Put>): object {
    return this.#addVersion(input, [input.Body]);
  }

  /** Without a version, a bucket with versioning keeps every byte, behind a delete marker. */
  deleteObject(input: z.infer<typeof Delete>): object {
    const bucket = this.#bucketOf(input);
    if (bucket.isVersioned && !input.versionId) return this.#addVersion(input, undefined);
    const { Key, versionId = 'null' } = input;
    bucket.versions = bucket.versions.filter((one) => one.Key !== Key || one.VersionId !== versionId);
    return {};
  }

  createMultipartUpload(input: z.infer<typeof OnKey>): object {
    const UploadId = randomUUID();
    this.#bucketOf(input).uploads.set(UploadId, { Key: input.Key, parts: new Map() });
    return { InitiateMultipartUploadResult: { UploadId } };
  }

  #addVersion(input: z.infer<typeof OnKey>, parts: Buffer[] | undefined): object {
    const { isVersioned } = this.#bucketOf(input);
    if (!isVersioned) this.deleteObject(input);
    const VersionId = isVersioned ? randomUUID() : 'null';
    this.#bucketOf(input).versions.unshift({ Key: input.Key, VersionId, parts });
    return {};
  }

  #complete(input: z.infer<typeof OnUploadWithBody>): object {
    const uploaded = this.#partsOf(input);
    const numbers = [...input.Body.toString().matchAll(/<PartNumber>(\d+)/g)];
    const parts = numbers.flatMap(([, number]) => uploaded.get(Number(number)) ?? []);
    if (parts.length < numbers.length) throw new AwsFault('InvalidPart');
    if (parts.slice(0, -1).some(({ length }) => length < MIN_PART_BYTES))
      throw new AwsFault('EntityTooSmall');
    this.#endUpload(input);
    this.#addVersion(input, parts);
    return { CompleteMultipartUploadResult: { Key: input.Key } };
  }

  #endUpload(input: z.infer<typeof OnUpload>): object {
    this.#partsOf(input);
    this.#bucketOf(input).uploads.delete(input.uploadId);
    return {};
  }

  #publicAccessBlock(input: z.infer<typeof InBucket>): object {
    const { blocksPublicAccess: BlockPublicPolicy } = this.#bucketOf(input);
    const others = { BlockPublicAcls: true, IgnorePublicAcls: true, RestrictPublicBuckets: true };
    return { PublicAccessBlockConfiguration: { BlockPublicPolicy, ...others } };
  }

  #pageOfVersions(input: z.infer<typeof List>): object {
    const all = this.#bucketOf(input)
      .versions.filter(({ Key }) => Key.startsWith(input.prefix))
      .toSorted((a, b) => Number(a.Key > b.Key) - Number(a.Key < b.Key))
      .map(({ Key, VersionId, parts }, index, sorted) => {
        const IsLatest = sorted[index - 1]?.Key !== Key;
        return { Key, VersionId, IsLatest, Size: parts && sizeOf(parts) };
      });
    const start =
      all.findIndex(
        (one) => one.Key === input['key-marker'] && one.VersionId === input['version-id-marker'],
      ) + 1;
    const page = all.slice(start, start + PAGE_SIZE);
    const last = start + PAGE_SIZE < all.length ? page.at(-1) : undefined;
    return {
      ListVersionsResult: {
        IsTruncated: last !== undefined,
        NextKeyMarker: last?.Key,
        NextVersionIdMarker: last?.VersionId,
        Version: page.filter(({ Size }) => Size !== undefined),
        DeleteMarker: page.filter(({ Size }) => Size === undefined),
      },
    };
  }

  #listUploads(input: z.infer<typeof List>): object {
    const all = [...this.#bucketOf(input).uploads].map(([UploadId, { Key }]) => ({ Key, UploadId }));
    return { ListMultipartUploadsResult: { Upload: all.filter(({ Key }) => Key.startsWith(input.prefix)) } };
  }

  #partsOf(input: z.infer<typeof OnUpload>): Map<number, Buffer> {
    const upload = this.#bucketOf(input).uploads.get(input.uploadId);
    if (!upload) throw new AwsFault('NoSuchUpload', 'There is no such upload.', 404);
    return upload.parts;
  }

  #bucketOf({ Bucket, ExpectedBucketOwner }: z.infer<typeof InBucket>): StoredBucket {
    const bucket = this.#buckets.get(Bucket);
    if (!bucket) throw new AwsFault('NoSuchBucket', 'There is no such bucket.', 404);
    if ((ExpectedBucketOwner ?? bucket.owner) !== bucket.owner)
      throw new AwsFault('AccessDenied', 'Access Denied', 403);
    return bucket;
  }
}
