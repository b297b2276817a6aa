import { extname } from 'node:path';
import { readTextFile } from '../../core/text-file.ts';
import { parseHcl } from './hcl.ts';
import type { Source } from './place.ts';
import { syntaxError } from './syntax-error.ts';
import { parseYaml } from './yaml.ts';

/** Reads YAML or JSON by the file's extension; a file with another is read in the format `otherwise`. */
export function readSource(file: string, otherwise: 'yaml' | 'hcl'): Source {
  const text = readTextFile(file);
  if (text.trim() === '') throw syntaxError(file, 'is empty. Check that it was saved.');
  const extension = extname(file).toLowerCase();
  const isYaml = extension === '.yaml' || extension === '.yml';
  // Nomad's own commands take JSON in place of HCL, whatever the file is called.
  const isJson =
    extension === '.json' || (otherwise === 'hcl' && !isYaml && text.trimStart().startsWith('{'));
  if (isYaml || isJson || otherwise === 'yaml') return parseYaml(file, text, isJson);
  return parseHcl(file, text);
}
