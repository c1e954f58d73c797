version: 1
name: franz-go 1.20.6
mode: driven
build: [go, build, -C, ../go, -modfile=affected.mod, -o, sink-1.20.6, .]
command: [../go/sink-1.20.6]
claims: {delivery: idempotent}
