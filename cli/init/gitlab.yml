# Include this file from .gitlab-ci.yml, and set two variables of the project: ONECOPY_REPOSITORY,
# the git address that you take onecopy from, and ONECOPY_REV, the commit or tag to use.
exactly-once:
  extends: .onecopy
  variables:
    ONECOPY_SINK: sink.yaml
    ONECOPY_SCENARIOS: core onecopy-scenarios

