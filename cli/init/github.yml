# Set two variables of this repository: ONECOPY_REPOSITORY, the OWNER/NAME that you take onecopy
# from, and ONECOPY_REV, the commit or tag to use.
name: onecopy
on: [push, pull_request]

permissions:
  contents: read

jobs:
  exactly-once:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.ONECOPY_REPOSITORY || 'set/ONECOPY_REPOSITORY' }}
          ref: ${{ vars.ONECOPY_REV }}
          path: .onecopy
      # Install what your sink needs here.
      - uses: ./.onecopy
        with:
          sink: sink.yaml
          scenarios: |
            core
            onecopy-scenarios
