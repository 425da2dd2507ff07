# The README's test command, on each system that a class brings. None of these has a GPU.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install uv && uv run pytest
      - run: uv run pytest -m slow tests/th2aten_course/test_lessons.py::test_it_runs
      - if: ${{ !cancelled() }}
        run: uv run th2aten doctor
