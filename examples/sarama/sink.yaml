version: 1
name: Go pipeline on sarama
mode: pipeline
build: [go, build, -o, pipeline, .]
command: [./pipeline]
claims: {order: true}
