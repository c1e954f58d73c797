version: 1
name: Go pipeline on franz-go
mode: pipeline
build: [go, build, -o, pipeline, .]
command: [./pipeline]
claims: {order: true, headers: true}
