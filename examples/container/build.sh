#!/bin/sh
# An image that holds the Go example and nothing else, so no registry is needed.
set -eu
cd "$(dirname "$0")"
CGO_ENABLED=0 go build -C ../go -o ../container/pipeline .
docker build --quiet --tag onecopy-example-pipeline .
