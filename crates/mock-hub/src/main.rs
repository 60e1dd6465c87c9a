//! Prints the endpoint of a new mock Hub, and serves until standard input closes.

use std::io;

fn main() -> io::Result<()> {
    let hub = blocks_mock_hub::MockHub::start();
    println!("{}", hub.endpoint());
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
