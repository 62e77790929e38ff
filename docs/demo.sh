#!/bin/sh
# Two agents exchange signed mail in a temporary home. `make demo` runs this.
set -eu
OACP_HOME=$(mktemp -d)
trap 'rm -rf "$OACP_HOME"' EXIT
export OACP_HOME OACP_PROJECT=demo

show() {
  printf '\n$ %s\n' "$1"
  eval "$1"
}

show 'oacp init demo --agents claude,codex'
show 'oacp trust bootstrap --mode enforce'
show 'oacp send --from claude --to codex --type question --subject "Which port?" --body "Is staging on 8080?"'
show 'oacp watch --agent codex --since epoch'
show 'oacp inbox --agent codex'
