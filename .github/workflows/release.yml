# Builds the files of a release, and tries each on its own platform. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  binaries:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update
      # Zig links against glibc 2.17, so that the files run on older distributions.
      - name: Build for Linux
        if: runner.os == 'Linux'
        run: |
          pip install "maturin[zig]" cargo-zigbuild
          maturin build --release --locked --zig --compatibility manylinux2014 --target "$TARGET" --out dist
          cargo zigbuild --release --locked --package mercer-cli --target "$TARGET.2.17"
      - name: Build for macOS or Windows
        if: runner.os != 'Linux'
        run: |
          pip install maturin
          maturin build --release --locked --target "$TARGET" --out dist
          cargo build --release --locked --package mercer-cli --target "$TARGET"
      - name: Train with the wheel, and evaluate with the binary
        run: |
          pip install dist/*.whl
          mercer train examples/spirals-train.csv --target arm -o spirals.mercer
          "target/$TARGET/release/mercer" evaluate spirals.mercer examples/spirals-test.csv
      - name: Pack the binary
        env:
          SUFFIX: ${{ runner.os == 'Windows' && '.exe' || '' }}
        run: |
          cp "target/$TARGET/release/mercer$SUFFIX" .
          tar -czf "dist/mercer-$TARGET.tar.gz" "mercer$SUFFIX" LICENSE-APACHE LICENSE-MIT
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - name: Build the source archive, and install from it
        run: scripts/check-installs source
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist
          if-no-files-found: error
