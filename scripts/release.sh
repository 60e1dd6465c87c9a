#!/usr/bin/env bash
# Builds `blocks` and packs it as OUT_DIR/blocks-VERSION-TARGET.tar.gz, with a .sha256 beside it.
#
# Usage: [FEATURES=cuda] scripts/release.sh [OUT_DIR]     (OUT_DIR defaults to dist/)
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/dist}
target_dir=${CARGO_TARGET_DIR:-$root/target}

cargo build --release --locked --manifest-path "$root/Cargo.toml" --package blocks \
    --target-dir "$target_dir" --features "${FEATURES:-}"

binary=$target_dir/release/blocks
package=$(cargo pkgid --manifest-path "$root/Cargo.toml" --package blocks)
name=blocks-${package##*@}-$(rustc --print host-tuple)

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir -p "$staging/$name" "$out"
cp -R "$binary" "$root"/{README.md,LICENSE,CHANGELOG.md,docs} "$staging/$name"
tar -czf "$out/$name.tar.gz" -C "$staging" "$name"
(cd "$out" && sha256sum "$name.tar.gz" > "$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
