#!/bin/sh
# 400 clicks by 12 users, one each second.
for click in $(seq 0 399); do
    echo "{\"key\": \"user-$((click % 12))\", \"value\": \"click\", \"timestamp\": $((1700000000 + click))000}"
done
