//! Licences, as SPDX expressions.

use spdx::{Expression, ParseMode};

use crate::{Error, Result};

/// Checks an expression, and mends what is only loosely written: `apache-2.0` gives `Apache-2.0`.
pub fn parse_license(text: &str) -> Result<String> {
    let mode = ParseMode {
        allow_deprecated: true,
        ..ParseMode::STRICT
    };
    let text = listed_id(text).unwrap_or(text);
    match Expression::parse_mode(text, mode) {
        Ok(_) => Ok(text.to_owned()),
        Err(cause) => Err(Error::License {
            text: text.to_owned(),
            problem: cause.reason.to_string(),
        }),
    }
}

/// The Hub writes SPDX's ids in lower case, and has some of its own.
pub fn spdx_of_hub_id(id: &str) -> Option<String> {
    if ["", "unknown"].contains(&id) {
        return None;
    }
    let own = || id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    Some(listed_id(id).map_or_else(|| format!("LicenseRef-{}", own()), str::to_owned))
}

fn listed_id(text: &str) -> Option<&'static str> {
    let mut ids = spdx::identifiers::LICENSES
        .iter()
        .map(|license| license.name);
    ids.find(|id| id.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spdx_expressions_pass() {
        assert_eq!(parse_license("apache-2.0").unwrap(), "Apache-2.0");
        for text in ["MIT OR Apache-2.0", "GPL-3.0", "LicenseRef-ours"] {
            assert_eq!(parse_license(text).unwrap(), text);
        }
        for text in ["", "free", "MIT or later", "MIT\n# title"] {
            assert!(parse_license(text).is_err(), "{text}");
        }
    }
}
