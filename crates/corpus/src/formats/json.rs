//! JSON Lines: `{"translation": {"it": "…", "de": "…"}}`, or the inner object alone.

use serde_json::{Map, Value};

use super::{Take, Unit};
use crate::input::Input;
use crate::{Fault, Result};

pub fn read(input: Input, take: Take) -> Result<()> {
    let name = input.name.clone();
    for line in input.lines() {
        let (line, text) = line?;
        // Files that were joined keep their byte-order marks.
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            continue;
        }
        let mut object: Map<String, Value> = serde_json::from_str(text).map_err(|cause| {
            let cause = cause.to_string().replace(" line 1 column ", " column ");
            Fault::Json(format!("{cause:.200}")).at(&name, line)
        })?;
        if let Some(Value::Object(inner)) = object.get_mut("translation") {
            object = std::mem::take(inner);
        }
        let texts = object.into_iter().filter_map(|(key, value)| match value {
            Value::String(text) => Some((key, text)),
            // A number under `id` is not Indonesian.
            Value::Number(number) if key != "id" => Some((key, number.to_string())),
            Value::Number(_) => None,
            _ => Some((key, String::new())),
        });
        take(Unit {
            line,
            texts: texts.collect(),
            ..Unit::default()
        })?;
    }
    Ok(())
}
