#!/bin/sh
# Includes point one way. Each line below names a folder and what it may not include.
set -eu
cd "$(dirname "$0")/.."

status=0
forbid() {
    if grep -rnE "#include \"($2)" --include='*.[ch]' "$1"; then
        echo "$1 may not include that; see docs/architecture.md" >&2
        status=1
    fi
}

forbid base 'store|dataplane|control|tools'
forbid store 'dataplane|control|tools'
forbid dataplane 'control|tools'
above_client='snapshot|command|script|core|port'
forbid dataplane/net "store|dataplane/(resp|channel|client|$above_client)"
forbid dataplane/resp "dataplane/(net|channel|client|$above_client)"
forbid dataplane/channel "dataplane/(resp|client|$above_client)"
forbid dataplane/client "dataplane/($above_client)"
forbid dataplane/snapshot 'dataplane/(command|core|port)'
forbid dataplane/command 'dataplane/(core|port)'
forbid dataplane/script 'dataplane/(core|port)'
forbid dataplane/core 'dataplane/port'
forbid dataplane/port 'store|dataplane/(resp|client|snapshot|command|script|core)'
forbid control "tools|dataplane/(client|$above_client)"
exit $status
