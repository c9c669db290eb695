name: Test and package

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Linux that the package supports, so that its launcher runs on all of them.
        system: [ubuntu-22.04, windows-2025, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.14"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Test everything
        if: runner.os == 'Linux'
        run: .ci/run
      - name: Test what needs no Linux sandbox
        if: runner.os != 'Linux'
        run: |
          uv run --locked mypy
          uv run pytest tests/documents tests/installer/test_saved_models.py tests/installer/test_build.py tests/workspace/test_paths.py tests/workspace/test_windows.py

      - name: Install NSIS
        if: runner.os == 'Windows'
        run: |
          choco install nsis --no-progress -y
          printf '%s\n' 'C:\Program Files (x86)\NSIS' >> "$GITHUB_PATH"
      - name: Load the signing credentials, if any
        if: runner.os == 'macOS' && github.ref_type == 'tag'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          CERTIFICATE_PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_PASSWORD: ${{ secrets.APPLE_PASSWORD }}
          APPLE_TEAM: ${{ secrets.APPLE_TEAM }}
        run: installer/macos/credentials >> "$GITHUB_ENV"

      - name: Build, and check the result with its own doctor
        run: installer/build ${{ github.ref_type != 'tag' && '--quick' || '' }}
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ runner.os }}
          path: |
            dist/desktop-agent*
            ${{ runner.os == 'Linux' && 'dist/desktop_agent-*' || '' }}
          if-no-files-found: error
          compression-level: 0
          retention-days: 7

  release:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - name: Attach the packages and their checksums to a draft
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          test -f "desktop_agent-${GITHUB_REF_NAME#v}.tar.gz" || { echo "The tag is not pyproject.toml's version."; exit 1; }
          sha256sum desktop* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes desktop* SHA256SUMS
