//! Valid manifests for tests to spoil.

use crate::{Manifest, Role};

pub const TRANSLATOR: &str = include_str!("fixture.toml");

pub fn translator() -> Manifest {
    Manifest::parse(TRANSLATOR).unwrap()
}

pub fn encoder() -> Manifest {
    Manifest {
        decoder: None,
        ..half("it-encoder", "1.2.0", Role::Encoder)
    }
}

pub fn decoder() -> Manifest {
    Manifest {
        encoder: None,
        ..half("de-decoder", "0.3.1", Role::Decoder)
    }
}

fn half(name: &str, version: &str, role: Role) -> Manifest {
    Manifest {
        name: name.into(),
        version: version.parse().unwrap(),
        role,
        intermediate: None,
        ..translator()
    }
}
