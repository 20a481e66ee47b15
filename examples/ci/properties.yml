# A GitHub Actions workflow that runs every property suite on x86-64 and on aarch64.
# Copy it to .github/workflows in a clone or a fork of cipherblas.
name: Property tests

on:
  push:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:
    inputs:
      cases:
        description: Cases for each property
        default: "256"
      seed:
        description: A seed to repeat, or nothing for a new one

permissions:
  contents: read

jobs:
  properties:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      PROPTEST_CASES: ${{ inputs.cases || 256 }}
      PROPTEST_RNG_SEED: ${{ inputs.seed || github.run_id }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable
      - run: cargo +stable properties
      - name: Keep the failing cases
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: regressions-${{ matrix.runner }}
          path: "**/*proptest-regressions*"
