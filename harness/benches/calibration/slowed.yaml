version: 1
name: reference sink that takes 20% longer
mode: driven
command: [python3, -S, slowed.py, "0.2", onecopy, reference-sink]
