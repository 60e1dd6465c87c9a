//! What files say only together: words that share a synset, or an English name.

use foldhash::HashMap;

use crate::Information;
use crate::dictionary::File;
use crate::facts::{Facts, Text};
use crate::formats::{Concept, Key};

/// What the other files add to this one's words. Its columns are the pair's sides.
pub fn joined(file: &File, files: &[File]) -> Facts {
    let mut facts = Facts::default();
    let (Some(key @ (Key::Synset | Key::English)), Some(side)) = (file.contents.key, side_of(file))
    else {
        return facts;
    };
    let keyed_by = |key| {
        files
            .iter()
            .filter(move |other| other.contents.key == Some(key))
    };
    let concepts: Vec<&Concept> = file.contents.concepts.iter().collect();

    // Of two such files, the one on the first side does the joining.
    for other in keyed_by(key).filter(|other| side == 0 && side_of(other) == Some(1)) {
        for (ours, theirs) in shared(&concepts, other) {
            translate(&mut facts, [(file, ours), (other, theirs)]);
        }
    }
    if key != Key::Synset {
        return facts;
    }
    for part_of_speech in ['n', 'v', 'a', 'r'] {
        let mut synsets = concepts.clone();
        synsets.retain(|synset| synset.key.ends_with(part_of_speech));
        let candidates = keyed_by(Key::Offset).map(|wordnet| (wordnet, shared(&synsets, wordnet)));
        // Where most offsets miss, the file is of another build, and a hit may be chance.
        let agreeing = candidates.filter(|(_, found)| found.len() * 2 >= synsets.len());
        let Some((wordnet, found)) = agreeing.max_by_key(|(_, found)| found.len()) else {
            continue;
        };
        for (ours, theirs) in found {
            let (ours, theirs) = ((file, ours), (wordnet, theirs));
            describe(&mut facts, side, ours, theirs);
            if side_of(wordnet) == Some(1 - side) {
                translate(
                    &mut facts,
                    if side == 0 {
                        [ours, theirs]
                    } else {
                        [theirs, ours]
                    },
                );
            }
        }
    }
    facts
}

type Member<'a> = (&'a File, &'a Concept);

/// The side that the words of a file's concepts are on.
fn side_of(file: &File) -> Option<usize> {
    file.placement
        .side(usize::from(file.contents.key == Some(Key::English)))
}

fn shared<'a>(concepts: &[&'a Concept], other: &'a File) -> Vec<(&'a Concept, &'a Concept)> {
    let theirs = other.contents.concepts.iter();
    let by_key: HashMap<&str, &Concept> = theirs.map(|concept| (&*concept.key, concept)).collect();
    (concepts.iter())
        .filter_map(|&ours| Some((ours, *by_key.get(&*ours.key)?)))
        .collect()
}

fn words<'a>((file, concept): Member<'a>) -> impl Iterator<Item = &'a str> {
    concept
        .words
        .iter()
        .map(|&word| file.contents.facts.text(word))
}

fn translate(facts: &mut Facts, [first, second]: [Member; 2]) {
    let headwords: Vec<Text> = facts.add_all(words(first));
    for translation in words(second) {
        facts.translate(&headwords, translation);
    }
}

fn describe(facts: &mut Facts, side: usize, ours: Member, (wordnet, synset): Member) {
    let headwords = facts.add_all(words(ours));
    if let Some(definition) = synset.definition {
        facts.note(
            side,
            Information::Definition,
            &headwords,
            wordnet.contents.facts.text(definition),
        );
    }
    if let Some(class) = synset.class {
        facts.note(side, Information::Entity, &headwords, class);
    }
}
