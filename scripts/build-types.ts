// Apart from the build, which runs before every test and demo: only the package needs types.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';

execFileSync('tsc', ['--project', 'infra/tsconfig.types.json'], { stdio: 'inherit' });
// They describe a CommonJS bundle. Taken for ES modules, they could not be imported from a CommonJS app.
writeFileSync('dist/types/package.json', '{ "type": "commonjs" }\n');
