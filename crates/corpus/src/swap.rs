//! Sides that are the wrong way round: those of a whole corpus, and those of single pairs.

use blocks_text::Contrast;
use blocks_text::language::naming;
use whatlang::Lang;

use crate::Pairs;

/// Whether the source's text is plainly in the target's language, and the other way round. One of
/// the two languages may be unknown to the detector, as those with little text are.
pub fn is_swapped(pairs: &Pairs, [source, target]: [&str; 2]) -> bool {
    const ENOUGH_BYTES: usize = 20_000;
    let is = |found: Lang, language: &str| {
        naming(found.code(), language.split('-').next().unwrap_or(language)) > 0
    };
    let [first, second] = pairs.0.each_ref().map(|side| {
        let found = whatlang::detect(&side.spread(ENOUGH_BYTES).join(" "));
        found
            .filter(whatlang::Info::is_reliable)
            .map(|found| found.lang())
    });
    let crossed = [(first, target), (second, source)].map(|(found, other)| {
        let is_known = Lang::all().iter().any(|&known| is(known, other));
        is_known.then(|| found.is_some_and(|found| is(found, other)))
    });
    first != second && crossed.contains(&Some(true)) && !crossed.contains(&Some(false))
}

/// Knows each side's language from the corpus itself, and so knows any language.
pub struct SwapFinder(Contrast);

impl SwapFinder {
    pub fn new(pairs: &Pairs) -> Self {
        const ENOUGH_BYTES: usize = 400_000;
        let [sources, targets] = pairs.0.each_ref().map(|side| side.spread(ENOUGH_BYTES));
        Self(Contrast::new(&sources, &targets))
    }

    pub fn is_swapped(&self, [source, target]: [&str; 2]) -> bool {
        /// As a logarithm of odds. Neighbouring sequences overlap, so it overstates them.
        const CLEAR_LEAN: f32 = 5.0;
        self.0.lean(source) < -CLEAR_LEAN && self.0.lean(target) > CLEAR_LEAN
    }
}
