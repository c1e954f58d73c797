version: 1
name: SmallRye Reactive Messaging on Quarkus
mode: pipeline
build: [mvn, --batch-mode, --quiet, compile, "jar:jar", "quarkus:build"]
command: [java, "@../quick-start.jvm", -jar, target/quarkus-app/quarkus-run.jar]
startup: 30s
# See ../../docs/scoreboard.md.
known_failures:
  core/late-offsets-reply: lost
