"""Runs a driven sink, and holds each acknowledgement back for a share of the time that it took."""

import subprocess
import sys
import time

share = float(sys.argv[1])
with subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE) as sink:
    assert sink.stdout
    since = time.monotonic()
    for line in sink.stdout:
        is_acknowledgement = b'"committed"' in line
        if is_acknowledgement:
            time.sleep(share * (time.monotonic() - since))
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
        if is_acknowledgement or b'"ready"' in line:
            since = time.monotonic()
