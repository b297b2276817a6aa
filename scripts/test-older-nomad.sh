#!/usr/bin/env bash
# Runs the tests of tokens, ACL objects and import on older releases of Nomad: those given, or else all that CI runs.
# Left out are the tests of Consul and moto, and the fault matrices and property tests, which test Steward and not Nomad.
set -euo pipefail

for version in ${*:-1.7.7 1.9.7}; do
  echo "Nomad $version"
  STEWARD_NOMAD_VERSION=$version npx vitest run test/tokens test/acl test/cli/tokens.test.ts test/migration \
    --exclude '**/faults.test.ts' --exclude '**/slow-cluster.test.ts' --exclude '**/consul*.test.ts' \
    --exclude '**/anonymous-token.test.ts' --exclude '**/watch.test.ts' --exclude '**/operator.test.ts' \
    --testNamePattern '^(?!.*(on consul|on moto|whichever))'
done
