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
# The builds share their dependencies. Without the clean, one would also pass for the next.
try_cargo() {
  name=$1
  shift
  cargo clean --quiet --release --package oacp
  cargo install --locked --root "$scratch/$name" "$@"
  try "$name"
}
try_hook() {
  echo '{"tool_name": "Bash", "tool_input": {"command": "oacp approve 1"}}' |
    (cd "$scratch" && "$1/bin/oacp-envelope-hook") | grep -q '"ask"'
}

if [ "${1-}" = cargo ]; then
  export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repo/target}"
  cargo package --locked --no-verify
  tar -xzf "$CARGO_TARGET_DIR/package/oacp-$version.crate" -C "$scratch"
  try_cargo path --path .
  try_cargo git --git "file://$repo"
  try_cargo crate --path "$scratch/oacp-$version"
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
