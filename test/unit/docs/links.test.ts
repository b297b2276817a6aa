import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../lib/core/package-root.ts';

const INDEX = 'docs/README.md';
const manual = readdirSync(packagePath('docs'), { recursive: true, encoding: 'utf8' }).map((file) =>
  join('docs', file),
);
const pages = [...readdirSync(packagePath('.')), ...manual].filter((file) => file.endsWith('.md'));

const proseOf = (page: string) => readFileSync(packagePath(page), 'utf8').replaceAll(/```.*?```/gs, '');

function linksOf(page: string): { file: string; anchor?: string }[] {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them from headings. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every relative link leads to a file, and to a heading in it', () => {
  const dead = pages.flatMap((page) =>
    linksOf(page)
      .filter(
        ({ file, anchor }) => !existsSync(packagePath(file)) || (anchor && !anchorsOf(file).includes(anchor)),
      )
      .map(({ file, anchor = '' }) => `${page}: ${file}#${anchor}`),
  );
  expect(dead).toEqual([]);
});

test('the index lists every page of the manual', () => {
  const listed = new Set([INDEX, ...linksOf(INDEX).map(({ file }) => file)]);
  expect(manual.filter((file) => file.endsWith('.md') && !listed.has(file))).toEqual([]);
});
