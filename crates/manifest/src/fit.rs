//! Whether an encoder can feed a decoder, judged from their manifests alone.

use std::fmt;

use serde::Serialize;

use crate::{Error, Intermediate, Manifest, Origin, Result, Role, Side};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The two cannot be composed as asked.
    Fatal,
    /// The intermediate layer makes up for it.
    Bridged,
    /// It runs, and is likely to translate worse.
    Unwise,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// `role`, `language`, `tokenizer`, `width`, `vocabulary` or `sample`.
    pub subject: String,
    pub detail: String,
    pub fix: String,
}

/// The run that two blocks are wanted for.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub source_language: Option<&'a str>,
    pub target_language: Option<&'a str>,
    pub layer: Intermediate,
    pub origin: Origin,
    /// Whether the run trains on the synthetic sample.
    pub sample_data: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Report {
    pub encoder: String,
    pub decoder: String,
    /// What was checked and found in order.
    pub passed: Vec<String>,
    pub findings: Vec<Finding>,
}

/// Finds every obstacle, not only the first. A half that has no block yet is passed over.
pub fn check<'a>(
    encoder: impl Into<Option<&'a Manifest>>,
    decoder: impl Into<Option<&'a Manifest>>,
    request: &Request,
) -> Report {
    let (encoder, decoder) = (encoder.into(), decoder.into());
    let mut report = Report {
        encoder: encoder.map_or("a new encoder".to_owned(), Manifest::label),
        decoder: decoder.map_or("a new decoder".to_owned(), Manifest::label),
        passed: Vec::new(),
        findings: Vec::new(),
    };
    let source = encoder.and_then(|block| report.check_block(block, Role::Encoder, request));
    let target = decoder.and_then(|block| report.check_block(block, Role::Decoder, request));
    if let Some((source, target)) = source.zip(target)
        && let decoder = request.origin.decoder(target, source, request.layer)
        && let Some(decoding) = decoder.architecture.decoding
    {
        report.check_width(
            source.architecture.hidden,
            decoding.cross_width,
            request.layer,
        );
    }
    report
}

impl Report {
    pub fn is_fatal(&self) -> bool {
        self.of(Severity::Fatal).next().is_some()
    }

    /// Fails if any finding is fatal, with each such finding and its fix.
    pub fn into_result(self) -> Result<Self> {
        let (details, fixes): (Vec<_>, Vec<_>) = self
            .of(Severity::Fatal)
            .map(|finding| (finding.detail.clone(), finding.fix.clone()))
            .unzip();
        if details.is_empty() {
            return Ok(self);
        }
        Err(Error::Misfit {
            encoder: self.encoder,
            decoder: self.decoder,
            details,
            fixes,
        })
    }

    fn of(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }

    fn add(&mut self, severity: Severity, subject: &str, detail: String, fix: String) {
        self.findings.push(Finding {
            severity,
            subject: subject.to_owned(),
            detail,
            fix,
        });
    }

    /// Returns the block's side, if it has the role that this half of the model calls for.
    fn check_block<'a>(
        &mut self,
        block: &'a Manifest,
        half: Role,
        request: &Request,
    ) -> Option<&'a Side> {
        let label = block.label();
        let (flag, wanted) = match half {
            Role::Encoder => ("--src", request.source_language),
            _ => ("--tgt", request.target_language),
        };
        let role = request.origin.init.block_role(half);
        let Some((_, side)) = block.sides().next().filter(|_| block.role == role) else {
            let other_way = match (half, block.role) {
                (Role::Decoder, Role::Encoder) => {
                    "; `--init enc2enc` makes a decoder of an encoder"
                }
                _ => "",
            };
            self.add(
                Severity::Fatal,
                "role",
                format!(
                    "{label} has the role `{}`; `{flag}` takes the role `{role}`",
                    block.role
                ),
                format!(
                    "give `{flag}` a language, or a block that `blocks list` shows as `{role}`{other_way}"
                ),
            );
            return None;
        };
        self.passed.push(format!("role: {label} is the {half}"));

        let language = (side.pair.as_ref()).map_or(side.language.clone(), |pair| pair.join("+"));
        match wanted {
            Some(wanted) if !side.serves(wanted) => self.add(
                Severity::Fatal,
                "language",
                format!("{label} is for `{language}`, not `{wanted}`"),
                format!("name a block for `{wanted}`, or make one with `blocks pretrain {wanted}`"),
            ),
            _ => self
                .passed
                .push(format!("language: {label} is for `{language}`")),
        }
        if block.lists_tokenizer_of(side) {
            self.passed.push(format!(
                "tokenizer: {label} lists the one that it was trained with"
            ));
        } else {
            self.add(Severity::Fatal, "tokenizer",
                format!("{label} lists a {} whose hash is not that of the vocabulary it was trained with", side.vocabulary.file),
                format!("restore its own tokenizer, or train it again with `blocks pretrain {language}`"));
        }
        if block.sample && !request.sample_data {
            self.add(Severity::Fatal, "sample",
                format!("{label} was trained on the synthetic sample, and this run is on other data"),
                format!("use `{flag} {language}`, which skips sample blocks, or run `blocks pretrain {language} --text FILE`"));
        }
        Some(side)
    }

    fn check_width(&mut self, written: usize, read: usize, layer: Intermediate) {
        if written == read {
            self.passed
                .push(format!("width: both use {written} values a token"));
            return;
        }
        let detail = format!(
            "the encoder writes {written} values a token; the decoder's cross-attention reads {read}"
        );
        if layer.projects() {
            self.add(
                Severity::Bridged,
                "width",
                detail,
                format!("none is needed: `{layer}` ends in a projection from {written} to {read}"),
            );
        } else {
            self.add(
                Severity::Fatal,
                "width",
                detail,
                "add a layer that projects, such as `--il ffn512`".into(),
            );
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compatibility of {} and {}", self.encoder, self.decoder)?;
        if !self.passed.is_empty() {
            write!(f, "\n  passed\n    {}", self.passed.join("\n    "))?;
        }
        for (severity, heading) in [
            (Severity::Fatal, "fatal"),
            (Severity::Bridged, "bridged by the layer"),
            (Severity::Unwise, "unwise"),
        ] {
            if self.of(severity).next().is_some() {
                write!(f, "\n  {heading}")?;
            }
            for Finding {
                subject,
                detail,
                fix,
                ..
            } in self.of(severity)
            {
                write!(f, "\n    {subject}: {detail}\n      fix: {fix}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Init;
    use crate::fixture::{decoder, encoder, translator};

    const IT_DE: Request = Request {
        source_language: Some("it"),
        target_language: Some("de-DE"),
        layer: Intermediate::None,
        origin: Origin {
            init: Init::Enc2dec,
            random_cross_attention: false,
            random_layer: false,
        },
        sample_data: false,
    };

    fn fatal(encoder: &Manifest, decoder: &Manifest, request: &Request) -> Vec<String> {
        check(encoder, decoder, request)
            .of(Severity::Fatal)
            .map(|finding| finding.subject.clone())
            .collect()
    }

    fn wide_encoder() -> Manifest {
        let mut wide = encoder();
        wide.encoder.as_mut().unwrap().architecture.hidden = 768;
        wide
    }

    #[test]
    fn matching_blocks_fit() {
        assert_eq!(
            check(&encoder(), &decoder(), &IT_DE)
                .into_result()
                .unwrap()
                .findings,
            []
        );
    }

    #[test]
    fn unequal_widths_are_fatal_with_no_layer() {
        let error = check(&wide_encoder(), &decoder(), &IT_DE)
            .into_result()
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "it-encoder@1.2.0 cannot feed de-decoder@0.3.1\n  \
             the encoder writes 768 values a token; the decoder's cross-attention reads 128\n\
             hint: add a layer that projects, such as `--il ffn512`"
        );
    }

    #[test]
    fn a_layer_bridges_unequal_widths() {
        let request = Request {
            layer: Intermediate::Ffn(512),
            ..IT_DE
        };
        let report = check(&wide_encoder(), &decoder(), &request)
            .into_result()
            .unwrap();
        assert!(
            report
                .to_string()
                .contains("bridged by the layer\n    width: the encoder writes 768"),
            "{report}"
        );
    }

    #[test]
    fn new_cross_attention_reads_any_width_and_an_encoder_can_be_the_decoder() {
        let request = |init: Init| Request {
            origin: init.into(),
            target_language: None,
            ..IT_DE
        };
        assert!(fatal(&wide_encoder(), &decoder(), &request(Init::Enc2rnd)).is_empty());
        assert!(fatal(&wide_encoder(), &encoder(), &request(Init::Enc2enc)).is_empty());
        assert_eq!(
            fatal(&wide_encoder(), &decoder(), &request(Init::Rnd2dec)),
            ["width"]
        );
        assert_eq!(
            fatal(&encoder(), &decoder(), &request(Init::Enc2enc)),
            ["role"]
        );
    }

    #[test]
    fn wrong_roles_are_fatal() {
        assert_eq!(fatal(&decoder(), &translator(), &IT_DE), ["role", "role"]);
    }

    #[test]
    fn a_wrong_language_is_fatal() {
        let request = Request {
            source_language: Some("ro"),
            ..IT_DE
        };
        assert_eq!(fatal(&encoder(), &decoder(), &request), ["language"]);
    }

    #[test]
    fn another_vocabulary_of_the_same_size_is_fatal() {
        let mut rebuilt = encoder();
        rebuilt.encoder.as_mut().unwrap().vocabulary.sha256 = "e".repeat(64);
        assert_eq!(fatal(&rebuilt, &decoder(), &IT_DE), ["tokenizer"]);
    }

    #[test]
    fn a_sample_block_serves_only_the_sample() {
        let sample = Manifest {
            sample: true,
            ..encoder()
        };
        assert_eq!(fatal(&sample, &decoder(), &IT_DE), ["sample"]);
        assert!(
            fatal(
                &sample,
                &decoder(),
                &Request {
                    sample_data: true,
                    ..IT_DE
                }
            )
            .is_empty()
        );
    }
}
