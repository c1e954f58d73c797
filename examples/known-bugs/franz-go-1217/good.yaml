version: 1
name: franz-go 1.20.7
mode: driven
build: [go, build, -C, ../go, -modfile=go.mod, -o, sink-1.20.7, .]
command: [../go/sink-1.20.7]
claims: {delivery: idempotent}
