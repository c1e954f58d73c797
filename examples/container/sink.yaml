version: 1
name: Go pipeline in a container
mode: pipeline
build: [./build.sh]
image: onecopy-example-pipeline
claims: {order: true, headers: true}
