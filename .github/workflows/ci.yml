name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # Where the links of the README on PyPI lead.
  JAX_LINALG_SOURCE: ${{ github.server_url }}/${{ github.repository }}#${{ github.sha }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: .ci/run

  vendors:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: build/run test-vendors --arch sm_75,gfx942,gfx1100

  arm:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: build/run test-arm

  # With the cases that .ci/run leaves out, to save time.
  every-case:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: build/run test //tests:all --every-case

  # With the runner's own Bazel and compiler.
  native:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      CC: clang
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: build/run check-install
      - run: build/run test //kernels/... --test_tag_filters=portable --build_tests_only
      - run: build/run stress regions --count 100

  wheels:
    if: github.event_name == 'push'
    strategy:
      matrix:
        include:
          - { machine: x86_64, platforms: cpu }
          - { machine: x86_64, platforms: cuda12 cuda13 }
          - { machine: x86_64, platforms: rocm60 rocm7 }
          - { machine: aarch64, platforms: cpu }
          - { machine: aarch64, platforms: cuda12 cuda13 }
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # In one job, since only the bindings are compiled again for each Python.
      - name: Build the wheels
        run: |
          for version in 3.11 3.12 3.13 3.14 3.14t 3.15 3.15t; do
            build/run wheel ${{ matrix.platforms }} --machine ${{ matrix.machine }} --python "$version"
          done
          pip install --requirement build/requirements/packaging.txt
          twine check --strict dist/*
      - name: Build the sdist
        if: strategy.job-index == 0
        run: python -m build --sdist
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ strategy.job-index }}
          path: dist

  # PyPI lets one environment of a workflow create only one project, so each has its own.
  # Each job stands alone, since a first release takes two days: see docs/building.md.
  publish:
    if: github.ref_type == 'tag'
    needs: [test, arm, vendors, every-case, wheels]
    strategy:
      fail-fast: false
      matrix:
        project: [jax_linalg, jax_linalg_cuda12, jax_linalg_cuda13, jax_linalg_rocm60, jax_linalg_rocm7]
    runs-on: ubuntu-24.04
    environment: pypi-${{ matrix.project }}
    permissions:
      id-token: write # For PyPI's trusted publishing.
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: all
      - name: Take this project's files, if the tag names their version
        run: |
          test -f "all/jax_linalg-${GITHUB_REF_NAME#v}.tar.gz"
          mkdir dist
          mv all/${{ matrix.project }}-* dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true # So that a job that uploaded only some files can run again.
