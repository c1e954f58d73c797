name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, name: linux-x86_64}
          - {runner: ubuntu-22.04-arm, name: linux-aarch64}
          - {runner: macos-14, name: macos-aarch64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-java@v5
        with: {distribution: temurin, java-version: 17}
      - name: Build, with OpenSSL linked in
        env:
          OPENSSL_STATIC: 1
        run: |
          rustup update stable
          cargo build --release --locked
      - name: Play core with the binary
        run: target/release/onecopy run --broker kafka
      - name: Pack
        env:
          ARCHIVE: onecopy-${{ github.ref_name }}-${{ matrix.name }}.tar.gz
        run: |
          tar -czf "$ARCHIVE" LICENSE README.md -C target/release onecopy
          shasum -a 256 "$ARCHIVE" >"$ARCHIVE.sha256"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.name }}
          path: onecopy-*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {merge-multiple: true}
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz*
