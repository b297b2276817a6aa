// What `steward synth` writes: the construct's template, its zips, and the Terraform module around them.

import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { App } from 'aws-cdk-lib/core';
import { SynthesisMessageLevel, type CloudFormationStackArtifact } from 'aws-cdk-lib/cx-api';
import { zipSync } from 'fflate';
import * as z from 'zod';
import { StewardError } from '../lib/core/errors.ts';
import { packagePath } from '../lib/core/package-root.ts';
import { makeTemporaryFolder } from '../lib/core/temporary-folder.ts';
import { recordingReads } from '../lib/core/text-file.ts';
import { sha256, type Output } from './standalone-folder.ts';
import { flagsOf, inTermsOfFlags, type StandaloneOptions } from './standalone-options.ts';
import { StandaloneStack } from './standalone-stack.ts';

/** A zip holds local time, so a date that is made in local time gives the same bytes in every zone. */
const ZIP_ENTRY = { mtime: new Date(2000, 0, 1, 12), os: 3, attrs: 0o100644 * 2 ** 16 };
/** Git must not change line ends, or another checkout would deploy another template and seem edited. */
const GIT_ATTRIBUTES = '* -text linguist-generated\n';
/** Terraform repositories often ignore zips, and a commit without them could not be deployed. */
const GIT_IGNORE = '!*.json\n!*.zip\n';

const templateSchema = z.looseObject({
  Parameters: z.record(z.string(), z.unknown()),
  Resources: z.record(z.string(), z.unknown()),
});

export interface Standalone extends Output {
  /** Those that a deployment must give. */
  readonly parameters: readonly string[];
  readonly warnings: readonly string[];
}

const filesIn = (folder: string): [name: string, content: Buffer][] =>
  readdirSync(folder)
    .toSorted()
    .map((name) => [name, readFileSync(join(folder, name))]);

/** The CDK stages each function's files in a folder that it names by their hash, as the template names the zip. */
function zipsIn(assembly: string): [path: string, zip: Uint8Array][] {
  return readdirSync(assembly)
    .filter((name) => name.startsWith('asset.'))
    .toSorted()
    .map((name) => [
      `assets/${name.slice('asset.'.length)}.zip`,
      zipSync(Object.fromEntries(filesIn(join(assembly, name))), ZIP_ENTRY),
    ]);
}

function templateOf(artifact: CloudFormationStackArtifact): z.output<typeof templateSchema> {
  const template = templateSchema.parse(artifact.template);
  // Only a gateway endpoint needs them, and nobody should have to look them up for nothing.
  if (!JSON.stringify(template.Resources).includes('{"Ref":"RouteTableIds"}'))
    delete template.Parameters.RouteTableIds;
  return template;
}

function messagesOf({ messages }: CloudFormationStackArtifact, level: SynthesisMessageLevel): string[] {
  return messages
    .filter((message) => message.level === level)
    .map(({ entry }) => (typeof entry.data === 'string' ? entry.data : JSON.stringify(entry.data)))
    .map((text) => inTermsOfFlags(text.replace(/ \[ack: .*\]$/, '')));
}

/** Of a file as it is, and as git would check it out with either line end. */
function hashesOf(bytes: Buffer): string[] {
  const text = bytes.toString('latin1');
  const forms = new Set([text.replaceAll('\r\n', '\n'), text.replaceAll(/\r?\n/g, '\r\n'), text]);
  return [...forms].map((form) => sha256(Buffer.from(form, 'latin1')));
}

function synthesizeIn(outdir: string, file: string, out: string, options: StandaloneOptions): Standalone {
  // The offline checks take seconds to start, and the construct's own tests have run them.
  const app = new App({ outdir, analyticsReporting: false, builtinCloudFormationValidation: false });
  const { result: stack, reads } = recordingReads(() => new StandaloneStack(app, file, options));
  const artifact = app.synth().getStackArtifact(stack.artifactId);
  const errors = messagesOf(artifact, SynthesisMessageLevel.ERROR);
  if (errors.length > 0) {
    throw new StewardError('undeployable', errors.join('\n'), {
      remedy: 'Only a CDK app can acknowledge a finding.',
    });
  }

  const template = templateOf(artifact);
  const parameters = Object.keys(template.Parameters).filter((name) => name !== 'Revision');
  const fromOut = (path: string): string => relative(out, path).replaceAll(sep, '/');
  return {
    stack: stack.stackName,
    parameters,
    warnings: messagesOf(artifact, SynthesisMessageLevel.WARNING),
    files: new Map([
      ...zipsIn(outdir),
      ['template.json', Buffer.from(`${JSON.stringify(template, null, 1)}\n`)],
      ...filesIn(packagePath('dist', 'terraform')),
      ['.gitattributes', Buffer.from(GIT_ATTRIBUTES)],
      ['.gitignore', Buffer.from(GIT_IGNORE)],
    ]),
    facts: {
      manifest: fromOut(resolve(file)),
      flags: flagsOf(options),
      sources: Object.fromEntries([...reads].map(([path, bytes]) => [fromOut(path), hashesOf(bytes)])),
      parameters,
      addresses: stack.addressParameters,
      groups: stack.groupParameters,
      tokens: stack.secretNames,
    },
  };
}

/** The files for the folder `out`. They depend on the manifest's path from there, and on no other path or time. */
export function synthesizeStandalone(file: string, out: string, options: StandaloneOptions): Standalone {
  const outdir = makeTemporaryFolder('synth');
  try {
    return synthesizeIn(outdir, file, out, options);
  } catch (error) {
    if (!(error instanceof StewardError) || error.code !== 'undeployable') throw error;
    throw new StewardError(error.code, inTermsOfFlags(error.message));
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}
