# A tag such as v0.1.0 builds every package and publishes it. A run by hand only builds them.
# docs/install.md says what must be set up first.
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

env:
  RUSTUP_TOOLCHAIN: "1.95"
  SERVER_NAME: io.github.${{ github.repository_owner }}/postroom

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "v$(jq --raw-output .version packaging/server.json)" = "$GITHUB_REF_NAME"
      - name: Check server.json against its schema
        run: |
          schema=$(jq --raw-output '."$schema"' packaging/server.json)
          pipx run check-jsonschema --schemafile "$schema" packaging/server.json
      - run: rustup toolchain install 1.95 --profile minimal
      - run: scripts/test-source

  packages:
    strategy:
      matrix:
        include:
          # zig links against glibc 2.28, whatever the runner has.
          - { system: ubuntu-24.04, options: --zig --compatibility manylinux_2_28 }
          - { system: ubuntu-24.04-arm, options: --zig --compatibility manylinux_2_28 }
          - { system: macos-15 }
          - { system: macos-15-intel }
          - { system: windows-2025 }
    runs-on: ${{ matrix.system }}
    env:
      # Windows does not come with the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the tools
        run: |
          rustup toolchain install 1.95 --profile minimal
          pip install --constraint rig/requirements.txt 'maturin[zig]' uv
          npm ci --prefix rig --ignore-scripts
      - name: Name the server in the wheel, where the MCP registry looks for proof of its owner
        run: |
          printf '\n<!-- mcp-name: %s -->\n' "$SERVER_NAME" >> README.md
      - run: python rig/package.py --release ${{ matrix.options }}
      - run: uvx --from target/dist/*.whl postroom demo
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.system }}
          path: target/dist

  publish:
    if: github.event_name == 'push'
    needs: [test, source, packages]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          path: target/dist
          merge-multiple: true
      - name: Publish the files
        working-directory: target/dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum postroom-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file ../../CHANGELOG.md ./*
      - name: Publish the wheels
        run: pipx run uv publish --trusted-publishing always target/dist/*.whl
      - name: Publish the crates, which the source job has built
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo publish --locked --no-verify --workspace --exclude postroom-fuzz --exclude postroom-testkit

  # A job of its own, so that it can be run again once the wheels are listed.
  registry:
    needs: publish
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Fill in the owner and the repository
        run: |
          jq --arg name "$SERVER_NAME" --arg url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            '.name = $name | .repository = {url: $url, source: "github"}' \
            packaging/server.json > server.json
      - name: Publish to the MCP registry
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download --repo modelcontextprotocol/registry --output - \
            --pattern mcp-publisher_linux_amd64.tar.gz | tar --extract --gzip mcp-publisher
          ./mcp-publisher login github-oidc
          ./mcp-publisher publish
