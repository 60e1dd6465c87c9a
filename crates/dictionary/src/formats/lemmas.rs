//! ECDICT's list of English lemmas: `go/227247 -> went,gone,goes`.

use super::Contents;
use crate::Result;
use crate::input::Input;

const FORMAT: &str = "ECDICT lemmas";
const ARROW: &str = " -> ";

/// Arrows alone would be a list of translations.
pub fn recognises(input: &Input) -> bool {
    let first = input.first_entries().find(|line| !line.starts_with(';'));
    let lemma = first.and_then(|line| line.split_once(ARROW));
    lemma.is_some_and(|(lemma, _)| without_count(lemma) != lemma || input.name().contains("lemma"))
}

pub fn read(input: &mut Input) -> Result<Contents> {
    let mut contents = Contents::new(FORMAT, [Some("en"), None]);
    while let Some(line) = input.next_entry()? {
        if line.starts_with(';') {
            continue;
        }
        let facts = &mut contents.facts;
        let parse = |(lemma, forms)| Some((facts.add(without_count(lemma))?, forms));
        let Some((lemma, forms)) = line.split_once(ARROW).and_then(parse) else {
            return Err(input.not_a_line_of(FORMAT, "go -> went,gone"));
        };
        for form in facts.add_all(forms.split(',')) {
            facts.inflect(form, lemma);
        }
        contents.entries += 1;
    }
    Ok(contents)
}

fn without_count(lemma: &str) -> &str {
    let counted = lemma
        .rsplit_once('/')
        .filter(|(_, count)| count.parse::<u64>().is_ok());
    counted.map_or(lemma, |(lemma, _)| lemma)
}
