#!/bin/sh
# Packs a built binary into target/dist/oacp-VERSION-TARGET.tar.gz, laid out like /usr/local.
# Usage: dist.sh TARGET
set -eu
binary="${CARGO_TARGET_DIR:-target}/$1/release/oacp"
name="oacp-$("$binary" --version | cut -d ' ' -f 2)-$1"
root="target/dist/$name"
share="$root/share"

rm -rf "$root"
mkdir -p "$root/bin" "$share/doc/oacp" "$share/bash-completion/completions" "$share/zsh/site-functions" \
  "$share/fish/vendor_completions.d"
cp "$binary" "$root/bin/"
ln -s oacp "$root/bin/oacp-envelope-hook"
"$binary" completions bash > "$share/bash-completion/completions/oacp"
"$binary" completions zsh > "$share/zsh/site-functions/_oacp"
"$binary" completions fish > "$share/fish/vendor_completions.d/oacp.fish"
"$binary" man-pages "$share/man/man1"
cp -R README.md SPEC.md CHANGELOG.md LICENSE docs "$share/doc/oacp/"

cd target/dist
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
shasum -a 256 "$name.tar.gz" > "$name.tar.gz.sha256"
echo "target/dist/$name.tar.gz"
