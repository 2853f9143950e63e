# Builds what a release is made of. A tag such as v0.2.0 also attaches it to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  server:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist
      - name: Take the binary out of the wheel, and see that it runs
        run: |
          unzip -j dist/*.whl '*/scripts/jobdock'
          chmod +x jobdock
          ./jobdock --version
          tar czf dist/jobdock-${{ matrix.target }}.tar.gz jobdock LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  sdks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: pipx run build --outdir dist sdk/python
      - run: npm ci
      - run: npm pack --workspace jobdock --pack-destination dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdks
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: [server, sdks]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: cd dist && sha256sum * > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
