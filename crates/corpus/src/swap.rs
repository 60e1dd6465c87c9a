//! Sides that are the wrong way round: those of a whole corpus, and those of single pairs.

use blocks_text::language::normal_tag;
use blocks_text::{Contrast, spread};
use whatlang::Lang;

fn primary(tag: &str) -> String {
    normal_tag(tag)
        .split('-')
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// Whether they are two languages, and not one or its varieties.
pub fn differ([source, target]: [&str; 2]) -> bool {
    primary(source) != primary(target)
}

/// Whether the source's text is plainly in the target's language, and the other way round. One of
/// the two languages may be unknown to the detector, as those with little text are.
pub fn are_swapped(sides: [Vec<&str>; 2], [source, target]: [&str; 2]) -> bool {
    const ENOUGH_BYTES: usize = 20_000;
    let is = |found: Lang, language: &str| !differ([found.code(), language]);
    let [first, second] = sides.map(|lines| {
        let some = spread(
            lines.len(),
            lines.iter().map(|line| line.len()).sum(),
            ENOUGH_BYTES,
        );
        let found = whatlang::detect(&Vec::from_iter(some.map(|at| lines[at])).join(" "));
        found
            .filter(whatlang::Info::is_reliable)
            .map(|found| found.lang())
    });
    let crossed = [(first, target), (second, source)].map(|(found, other)| {
        let is_known = Lang::all().iter().any(|&known| is(known, other));
        is_known.then(|| found.is_some_and(|found| is(found, other)))
    });
    differ([source, target])
        && first != second
        && crossed.contains(&Some(true))
        && !crossed.contains(&Some(false))
}

/// Knows each side's language from the corpus itself, and so knows any language.
pub struct SwapFinder(Contrast);

impl SwapFinder {
    pub fn new([sources, targets]: &[Vec<&str>; 2]) -> Self {
        Self(Contrast::new(sources, targets))
    }

    pub fn is_swapped(&self, [source, target]: [&str; 2]) -> bool {
        /// As a logarithm of odds. Neighbouring sequences overlap, so it overstates them.
        const CLEAR_LEAN: f32 = 5.0;
        self.0.lean(source) < -CLEAR_LEAN && self.0.lean(target) > CLEAR_LEAN
    }
}
