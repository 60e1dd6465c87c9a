//! The rules that a manifest's types cannot express.

use std::fmt::Display;

use semver::Version;

use crate::names::is_plain_name;
use crate::{
    Architecture, CARD_FILE, Distances, Error, FORMAT, MANIFEST_FILE, Manifest, Positions, Result,
    Role, Side, WEIGHTS_FILE, check_name, is_sha256, parse_language,
};

// Far above any real model, and low enough that no product of dimensions overflows.
const WIDEST: usize = 1 << 17;
const DEEPEST: usize = 1 << 10;
const LONGEST: usize = 1 << 20;
const MOST_TOKENS: usize = 1 << 22;

impl Manifest {
    /// Checks everything but the tokenizer's hash, which fitting and verifying explain better.
    pub fn validate(&self) -> Result<()> {
        require(
            self.format == FORMAT,
            "format",
            format_args!("must be {FORMAT}"),
        )?;
        check_name(&self.name).map_err(|error| invalid("name", error))?;
        check_version("version", &self.version)?;
        self.check_role()?;
        self.check_files()?;
        for (role, side) in self.sides() {
            self.check_side(role, side)?;
        }
        self.check_join()?;
        let loudness = self.imported.as_ref().and_then(|it| it.encoder_loudness);
        require(
            loudness.is_none_or(|value| (1e-6..=1e6).contains(&value)),
            "imported.encoder_loudness",
            "must be from 0.000001 to 1000000",
        )?;
        for parent in &self.parents {
            check_name(&parent.name).map_err(|error| invalid("parents.name", error))?;
            check_version("parents.version", &parent.version)?;
            check_hash("parents.digest", &parent.digest)?;
        }
        Ok(())
    }

    fn check_role(&self) -> Result<()> {
        let role = self.role;
        check_presence(
            "encoder",
            self.encoder.is_some(),
            role != Role::Decoder,
            role,
        )?;
        check_presence(
            "decoder",
            self.decoder.is_some(),
            role != Role::Encoder,
            role,
        )?;
        check_presence(
            "intermediate",
            self.intermediate.is_some(),
            role == Role::Translator,
            role,
        )
    }

    fn check_files(&self) -> Result<()> {
        for (name, record) in &self.files {
            let key = format!("files.{name:?}");
            require(
                is_plain_name(name),
                &key,
                "must be a plain file name, with no folder in it",
            )?;
            let reserved = [MANIFEST_FILE, CARD_FILE]
                .iter()
                .any(|file| file.eq_ignore_ascii_case(name));
            require(
                !reserved,
                &key,
                "is made from the manifest, and cannot be listed in it",
            )?;
            check_hash(&format!("{key}.sha256"), &record.sha256)?;
        }
        require(
            self.files.contains_key(WEIGHTS_FILE),
            "files",
            format_args!("must list {WEIGHTS_FILE}"),
        )
    }

    fn check_side(&self, role: Role, side: &Side) -> Result<()> {
        parse_language(&side.language)
            .map_err(|error| invalid(&format!("{role}.language"), error))?;

        if let Some(pair @ [first, second]) = &side.pair {
            let key = format!("{role}.pair");
            for language in pair {
                parse_language(language).map_err(|error| invalid(&key, error))?;
            }
            require(
                first != second && pair.contains(&side.language),
                &key,
                format_args!("must be `{}` and another language", side.language),
            )?;
        }

        let vocabulary = &side.vocabulary;
        let key = |field| format!("{role}.vocabulary.{field}");
        check_range(&key("size"), vocabulary.size, 1, MOST_TOKENS)?;
        require(
            self.files.contains_key(&vocabulary.file),
            &key("file"),
            format_args!("{} is not listed under `files`", vocabulary.file),
        )?;
        let special = vocabulary.special;
        for (field, id) in [
            ("special.start", Some(special.start)),
            ("special.end", Some(special.end)),
            ("special.opening", special.opening),
            ("special.closing", special.closing),
            ("special.mask", special.mask),
            ("special.unknown", special.unknown),
            ("special.pad", special.pad),
            ("special.markers", special.markers.map(|[_, last]| last)),
        ] {
            if let Some(id) = id {
                check_range(&key(field), id as usize, 0, vocabulary.size - 1)?;
            }
        }
        check_range(
            &format!("{role}.architecture.max_tokens"),
            side.architecture.max_tokens,
            special.added() + 1,
            LONGEST,
        )?;
        require(
            role == Role::Encoder || special.closing.is_none(),
            &key("special.closing"),
            "is for encoders only",
        )?;
        check_architecture(role, &side.architecture)
    }

    fn check_join(&self) -> Result<()> {
        let (Some(encoder), Some(decoder), Some(layer)) =
            (&self.encoder, &self.decoder, self.intermediate)
        else {
            return Ok(());
        };
        require(
            !decoder.shares_embeddings() || decoder.can_share_embeddings(encoder),
            "decoder.architecture.decoding.shared_embeddings",
            "needs the encoder's vocabulary, pair and width",
        )?;
        let written = encoder.architecture.hidden;
        let decoding = decoder.architecture.decoding.as_ref();
        require(
            layer.projects() || decoding.is_some_and(|decoding| decoding.cross_width == written),
            "intermediate",
            format_args!("`{layer}` cannot join an encoder and a decoder of unequal widths"),
        )
    }
}

fn check_architecture(role: Role, stack: &Architecture) -> Result<()> {
    let key = |field| format!("{role}.architecture.{field}");
    for (field, value, least, most) in [
        ("hidden", stack.hidden, 1, WIDEST),
        ("layers", stack.layers, 1, DEEPEST),
        ("heads", stack.heads, 1, DEEPEST),
        ("head_width", stack.head_width, 1, WIDEST),
        ("filter", stack.filter, 1, WIDEST),
        ("position_offset", stack.position_offset, 0, LONGEST),
    ] {
        check_range(&key(field), value, least, most)?;
    }
    let output_scale = stack.decoding.as_ref().and_then(|it| it.output_scale);
    for (field, value) in [
        ("decoding.output_scale", output_scale.unwrap_or(1.0)),
        ("norm_epsilon", stack.norm_epsilon),
        ("embedding_scale", stack.embedding_scale),
    ] {
        require(
            value.is_finite() && value > 0.0,
            &key(field),
            format_args!("must be a positive number, not {value}"),
        )?;
    }
    require(
        stack.distances.is_some() == (stack.positions == Positions::Relative),
        &key("distances"),
        "is required where positions are `relative`, and allowed nowhere else",
    )?;
    if let Some(Distances { buckets, farthest }) = stack.distances {
        check_range(&key("distances.buckets"), buckets, 4, DEEPEST)?;
        check_range(
            &key("distances.farthest"),
            farthest,
            buckets / 2 + 1,
            LONGEST,
        )?;
    }
    if !matches!(stack.positions, Positions::Learned | Positions::Relative) {
        require(
            stack.hidden >= 4 && stack.hidden.is_multiple_of(2),
            &key("hidden"),
            format_args!(
                "must be even and at least 4 for sinusoids, not {}",
                stack.hidden
            ),
        )?;
    }
    check_presence(
        &key("decoding"),
        stack.decoding.is_some(),
        role == Role::Decoder,
        role,
    )?;
    if let Some(decoding) = &stack.decoding {
        check_range(
            &key("decoding.cross_width"),
            decoding.cross_width,
            1,
            WIDEST,
        )?;
    }
    Ok(())
}

fn check_presence(key: &str, present: bool, needed: bool, role: Role) -> Result<()> {
    let rule = if needed {
        "is required"
    } else {
        "is not allowed"
    };
    require(
        present == needed,
        key,
        format_args!("{rule} for the role `{role}`"),
    )
}

fn check_range(key: &str, value: usize, least: usize, most: usize) -> Result<()> {
    require(
        (least..=most).contains(&value),
        key,
        format_args!("must be from {least} to {most}, not {value}"),
    )
}

fn check_version(key: &str, version: &Version) -> Result<()> {
    require(
        version.build.is_empty(),
        key,
        format_args!(
            "{version} has a `+build` part, which requirements cannot tell apart\nhint: leave out `+{}`",
            version.build
        ),
    )
}

fn check_hash(key: &str, hash: &str) -> Result<()> {
    require(
        is_sha256(hash),
        key,
        "must be 64 lower-case hexadecimal digits",
    )
}

fn require(holds: bool, key: &str, problem: impl Display) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(invalid(key, problem))
    }
}

fn invalid(key: &str, problem: impl Display) -> Error {
    Error::Invalid {
        key: key.to_owned(),
        problem: problem.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{self, TRANSLATOR};

    /// Each case replaces the first `$good` in a valid manifest, and names the key to blame.
    macro_rules! refuses {
        ($($test:ident: $good:literal => $bad:literal, $key:literal;)*) => {$(
            #[test]
            fn $test() {
                assert_eq!(blamed(Manifest::parse(&TRANSLATOR.replacen($good, $bad, 1))), $key);
            }
        )*};
    }

    fn blamed<T: std::fmt::Debug>(result: Result<T>) -> String {
        match result {
            Err(Error::Invalid { key, .. }) => key,
            other => panic!("expected an invalid key, got {other:?}"),
        }
    }

    refuses! {
        format_zero: "format = 1" => "format = 0", "format";
        name_that_leaves_the_folder: "it-de" => "../it-de", "name";
        build_metadata: "0.1.0" => "0.1.0+a", "version";
        side_that_the_role_forbids: "\"translator\"" => "\"encoder\"", "decoder";
        translator_without_a_layer: "intermediate = \"ffn512\"" => "", "intermediate";
        decoder_without_cross_attention: "decoding =" => "# decoding =", "decoder.architecture.decoding";
        bad_language: "\"it\"" => "\"italian\"", "encoder.language";
        zero_dimension: "heads = 4" => "heads = 0", "encoder.architecture.heads";
        huge_dimension: "filter = 512" => "filter = 9999999999", "encoder.architecture.filter";
        odd_width_with_sinusoids: "hidden = 128" => "hidden = 127", "encoder.architecture.hidden";
        epsilon_that_is_no_number: "1e-6" => "nan", "encoder.architecture.norm_epsilon";
        empty_vocabulary: "size = 4000" => "size = 0", "encoder.vocabulary.size";
        special_id_outside_the_vocabulary: "end = 2" => "end = 4000", "encoder.vocabulary.special.end";
        unlisted_tokenizer: "file = \"source." => "file = \"other.", "encoder.vocabulary.file";
        unlisted_weights: "model.safetensors" => "other.safetensors", "files";
        file_that_leaves_the_folder: "model.safetensors" => "../model", "files.\"../model\"";
        file_that_is_the_manifest: "model.safetensors" => "block.toml", "files.\"block.toml\"";
        hash_that_is_a_path: "\"ccc" => "\"../", "files.\"model.safetensors\".sha256";
        parent_without_a_digest: "\"ddd" => "\"", "parents.digest";
    }

    #[test]
    fn unequal_widths_with_nothing_between() {
        let mut manifest = fixture::translator();
        manifest.intermediate = Some(crate::Intermediate::None);
        manifest.encoder.as_mut().unwrap().architecture.hidden = 256;
        assert_eq!(blamed(manifest.validate()), "intermediate");
    }
}
