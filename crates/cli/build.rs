//! `blocks init` embeds these folders, and cargo would not notice a file added to them.

fn main() {
    println!("cargo::rerun-if-changed=../../manifests");
    println!("cargo::rerun-if-changed=../../data/sample");
}
