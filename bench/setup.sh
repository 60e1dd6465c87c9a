# What the shell benchmarks share. Source it with the folder of the text, or "" for the usual one.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
data=$(cd "${1:-$root/../shared/data}" && pwd)
tatoeba=$data/bitext/tatoeba
if [[ -z ${BLOCKS:-} ]]; then
  cargo build --release --locked --features "${features:-}" --manifest-path "$root/Cargo.toml"
  BLOCKS=${CARGO_TARGET_DIR:-$root/target}/release/blocks
fi

# A language's everyday sentences, which are like the test sets'.
everyday_text() {
  paste <(gzip -dc "$data/mono/$1.source.gz") <(gzip -dc "$data/mono/$1.txt.gz") |
    grep -E '^(tatoeba|commonvoice)' | cut -f 2-
}
