#!/bin/sh
# Installs the archive and the wheel of target/dist in an empty folder, and runs the demo and the hook from each.
# With `cargo`, it does that for `cargo install` from the checkout, from git and from the packaged crate.
set -eu
repo=$PWD
version=$(cargo pkgid | sed 's/.*[#@]//')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

try() {
  (cd "$scratch" && PATH="$scratch/$1/bin:$PATH" sh "$repo/docs/demo.sh" > /dev/null)
  [ "$("$scratch/$1/bin/oacp" --version)" = "oacp $version" ]
  echo "ok: $1"
}
try_hook() {
  echo '{"tool_name": "Bash", "tool_input": {"command": "oacp approve 1"}}' |
    (cd "$scratch" && "$1/bin/oacp-envelope-hook") | grep -q '"ask"'
}

if [ "${1-}" = cargo ]; then
  export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repo/target}"
  cargo package --locked --no-verify
  tar -xzf "$CARGO_TARGET_DIR/package/oacp-$version.crate" -C "$scratch"
  cargo install --locked --root "$scratch/path" --path .
  try path
  cargo install --locked --root "$scratch/git" --git "file://$repo"
  try git
  cargo install --locked --root "$scratch/crate" --path "$scratch/oacp-$version"
  try crate
else
  mkdir "$scratch/archive"
  tar -xzf target/dist/oacp-"$version"-*.tar.gz -C "$scratch/archive" --strip-components 1
  python3 -m venv "$scratch/wheel"
  "$scratch/wheel/bin/pip" install --quiet --disable-pip-version-check --no-index target/dist/oacp-"$version"-*.whl
  for each in archive wheel; do
    try_hook "$each"
    try "$each"
  done
  if [ "$(uname)" = Linux ] && readelf -l "$scratch/archive/bin/oacp" | grep -q INTERP; then
    echo "the binary is not static" >&2
    exit 1
  fi
fi
