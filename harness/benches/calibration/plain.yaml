version: 1
name: reference sink
mode: driven
command: [python3, -S, slowed.py, "0", onecopy, reference-sink]
