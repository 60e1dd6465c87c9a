//! One sample of MLM, RLM, IPLM or TLM: its tokens, their types and their soft positions.

use blocks_manifest::{Marks, TokenType};
use blocks_text::{Placement, Random, Sample, is_han};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::joint::{Language, Method};
use super::markers::Task;
use crate::Information;
use crate::lexicon::Value;

const MOST_SPANS: usize = 4;
/// Of a sentence's words.
const MOST_TAKEN: f64 = 0.3;
const LEFT_UNMASKED: f64 = 0.2;
/// In IPLM's target.
const MOST_VALUES: usize = 3;

pub(super) struct Draft<'a> {
    method: &'a Method,
    task: Task,
    source: Vec<(u32, TokenType)>,
    /// With soft positions.
    target: Vec<(u32, TokenType, u32)>,
    /// Of the first line and of the last.
    languages: Option<[TokenType; 2]>,
}

impl<'a> Draft<'a> {
    pub fn new(method: &'a Method, task: Task) -> Self {
        Self {
            method,
            task,
            source: Vec::new(),
            target: Vec::new(),
            languages: None,
        }
    }

    /// The line has a phrase that may be taken.
    pub fn add_line(&mut self, side: usize, language: &Language, line: usize, random: &mut Random) {
        let (method, own_type) = (self.method, TokenType::LANGUAGES[side]);
        if self.languages.is_some() {
            self.read(&[method.markers.separator], own_type);
        }
        self.languages.get_or_insert([own_type; 2])[1] = own_type;
        let taken = self.choose(language, line, random);
        for (at, (_, phrase, placement)) in language.text.line(line).enumerate() {
            let own = phrase.spelling.tokens(&method.tokenizer, placement);
            if !taken.contains(&at) {
                self.read(own, own_type);
                continue;
            }
            // The start token stands before the source.
            let position = self.source.len() as u32 + 1;
            let values = phrase
                .entry
                .map_or(&[][..], |entry| method.lexicons[side].values(entry));
            let value_type = self.value_type(side);
            match self.task {
                Task::Mlm | Task::Tlm => {
                    self.mask(own, own_type, random);
                    self.write(own, own_type, position);
                }
                Task::Rlm => {
                    let value = values.choose(random).expect("an entry has a value");
                    self.read(&self.tokens_of(value, own.len(), at == 0), value_type);
                    self.write(own, own_type, position);
                }
                Task::Iplm => {
                    self.mask(own, value_type, random);
                    let values = values.iter().take(MOST_VALUES);
                    let values =
                        Vec::from_iter(values.map(|value| self.tokens_of(value, own.len(), false)));
                    self.write(
                        &values.join(&method.markers.separator),
                        value_type,
                        position,
                    );
                }
            }
        }
    }

    /// The places of the phrases to take.
    fn choose(&self, language: &Language, line: usize, random: &mut Random) -> Vec<usize> {
        let phrases = language.text.line(line);
        let words: usize = phrases.clone().map(|(_, phrase, _)| phrase.words).sum();
        let eligible = phrases
            .enumerate()
            .filter(|(_, (number, ..))| language.is_eligible[*number]);
        let most = match self.task {
            Task::Iplm => 1,
            _ => {
                (MOST_SPANS.min(eligible.clone().count())).min((words as f64 * MOST_TAKEN) as usize)
            }
        };
        let count = random.random_range(1..=most.max(1));
        eligible.map(|(at, _)| at).sample(random, count)
    }

    fn information(&self) -> Information {
        self.method
            .bdlm
            .map(|(information, _)| information)
            .unwrap_or_default()
    }

    fn value_type(&self, side: usize) -> TokenType {
        match self.information() {
            Information::Translation => TokenType::LANGUAGES[1 - side],
            Information::Pos => TokenType::Pos,
            Information::Synonym => TokenType::Synonym,
            Information::Definition => TokenType::Definition,
            Information::Entity => TokenType::Entity,
        }
    }

    /// `span` is the number of tokens that the value is said of.
    fn tokens_of(&self, value: &Value, span: usize, is_first: bool) -> Vec<u32> {
        let text = &value.spelling.text;
        let placement = match self.information() {
            Information::Pos | Information::Entity => return self.method.markers.tags(text, span),
            _ if is_first => Placement::First,
            _ if text.starts_with(is_han) => Placement::Joined,
            _ => Placement::Spaced,
        };
        value
            .spelling
            .tokens(&self.method.tokenizer, placement)
            .to_vec()
    }

    fn mask(&mut self, span: &[u32], of_type: TokenType, random: &mut Random) {
        match random.random_bool(LEFT_UNMASKED) {
            true => self.read(span, of_type),
            false => self.read(&vec![self.method.markers.mask; span.len()], of_type),
        }
    }

    fn read(&mut self, tokens: &[u32], of_type: TokenType) {
        self.source
            .extend(tokens.iter().map(|&token| (token, of_type)));
    }

    fn write(&mut self, tokens: &[u32], of_type: TokenType, position: u32) {
        self.target
            .extend(tokens.iter().map(|&token| (token, of_type, position)));
    }

    pub fn finish(mut self) -> Sample {
        // Only a long definition gets here.
        self.source.truncate(self.method.longest_sample);
        self.target.truncate(self.method.longest_sample);
        let [first, last] = self.languages.expect("a sample has a line");
        let start_type = self.target.first().map_or(first, |it| it.1);
        let (source, target) = (self.source.iter(), self.target.iter());
        Sample {
            marks: Some(Marks {
                frame: self.method.markers.frame(self.task),
                source_types: [first]
                    .into_iter()
                    .chain(source.clone().map(|it| it.1))
                    .chain([last])
                    .collect(),
                target_types: [start_type]
                    .into_iter()
                    .chain(target.clone().map(|it| it.1))
                    .collect(),
                soft_positions: [0]
                    .into_iter()
                    .chain(target.clone().map(|it| it.2))
                    .collect(),
            }),
            source: source.map(|it| it.0).collect(),
            target: target.map(|it| it.0).collect(),
        }
    }
}
