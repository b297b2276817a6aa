import { writeFileSync } from 'node:fs';
import { packagePath } from '../../lib/core/package-root.ts';
import { PAGES, render } from './pages.ts';

for (const page of PAGES) writeFileSync(packagePath(page.path), await render(page));
