#!/bin/sh
# A clean task is taken and done, and a risky one waits for a person. `make demo` runs this.
set -eu
OACP_HOME=$(mktemp -d)
trap 'rm -rf "$OACP_HOME"' EXIT
export OACP_HOME OACP_PROJECT=demo OACP_AGENT=codex

# show COMMAND [the exit status that is expected]
show() {
  printf '\n$ %s\n' "$1"
  status=0
  eval "$1" || status=$?
  [ "$status" = "${2:-0}" ]
}
waiting() { sed -n 's/^id: //p' "$OACP_HOME"/projects/demo/agents/codex/inbox/*.yaml; }
task="oacp send --from claude --to codex --type task_request --profile minutes=10,files=2 --quiet"

show 'oacp init demo --agents claude,codex'
show 'oacp trust bootstrap --mode enforce'
show 'oacp config set autonomy.default_mode auto_review'

show "$task --subject Typo --body 'Fix the typo in the README.'"
show 'oacp take'
show "oacp done $(waiting) --body Fixed. --files-touched 1"

show "$task --subject Rebuild --body 'Run rm -rf dist, then rebuild.'"
show 'oacp take' 3
show 'oacp pending'
show "oacp approve $(waiting) --set destructive_ops=true"
show 'oacp take'
show "oacp done $(waiting) --body Rebuilt. --files-touched 2"
show 'oacp status'
