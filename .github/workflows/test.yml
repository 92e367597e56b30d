name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux x86-64, runner: ubuntu-24.04 }
          - { name: Linux Arm, runner: ubuntu-24.04-arm }
          - { name: macOS x86-64, runner: macos-15-intel }
          - { name: macOS Arm, runner: macos-15 }
          - { name: Windows x86-64, runner: windows-2025 }
          - { name: Windows Arm, runner: windows-11-arm }
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo test --all-features

  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Clippy, run: cargo clippy --all-targets --all-features -- -D warnings }
          - { name: Models, run: bash .ci/models }
          - { name: AddressSanitizer, run: bash .ci/sanitizers address }
          - { name: ThreadSanitizer, run: bash .ci/sanitizers thread }
    steps:
      - uses: actions/checkout@v5
      # A fixed version, since each release brings new lints, and conda-forge must have its standard library's source.
      - uses: dtolnay/rust-toolchain@master
        with: { toolchain: 1.95.0, components: clippy }
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.name == 'ThreadSanitizer'
      - run: ${{ matrix.run }}

  miri:
    name: Miri
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@nightly
        with: { components: "miri, rust-src" }
      - run: bash .ci/miri
