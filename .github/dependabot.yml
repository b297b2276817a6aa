version: 2

updates:
  - package-ecosystem: npm
    directory: /
    schedule:
      interval: weekly
    # A release that was tampered with is usually withdrawn within days.
    cooldown:
      default-days: 7
    groups:
      # These share code, so versions that differ put it in the bundles twice.
      aws-sdk:
        patterns: ['@aws-sdk/*']
      powertools:
        patterns: ['@aws-lambda-powertools/*']
      commander:
        patterns: [commander, '@commander-js/*']
      lint:
        patterns: [oxfmt, 'oxlint*']
    ignore:
      # The types are those of the oldest Node that Steward runs on.
      - dependency-name: '@types/node'
        update-types: ['version-update:semver-major']

  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: monthly
