name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, scripts: bin }
          - { os: macos-latest, scripts: bin }
          - { os: windows-latest, scripts: Scripts }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Run the README's test command
        env:
          SCRIPTS: .venv/${{ matrix.scripts }}
        run: python -m venv .venv && "$SCRIPTS/pip" install -q -e ".[test]" && "$SCRIPTS/pytest" -n 2 --dist loadfile
