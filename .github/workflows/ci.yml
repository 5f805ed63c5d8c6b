name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  debian:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # The tests make namespaces and mounts of their own.
      options: --privileged
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/test

  # The mail servers of the other tests run only on Linux.
  desktop:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo clippy --locked --workspace --all-features --all-targets -- --deny warnings
      - run: cargo test --locked --workspace --all-features --lib
      - run: cargo run --locked -- demo
