//! `blocks init` embeds these folders, and cargo would not notice a file added to them.

// Named only to fix its features; see Cargo.toml.
use syn as _;

fn main() {
    println!("cargo::rerun-if-changed=../../manifests");
    println!("cargo::rerun-if-changed=../../data/sample");
}
