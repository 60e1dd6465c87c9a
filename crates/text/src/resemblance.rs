//! Whether two texts look like one language, by their sequences of three bytes.

const BUCKETS: usize = 65_521;

/// From 0 to 1: the cosine of their counts, on a few thousand lines each.
pub fn resemblance(a: &[impl AsRef<str>], b: &[impl AsRef<str>]) -> f64 {
    let (a, b) = (profile(a), profile(b));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt().max(1.0)
}

/// Tells two languages apart, having seen some lines of each.
pub struct Contrast {
    /// For each bucket, the logarithm of how much likelier it is in the first.
    odds: Vec<f32>,
}

impl Contrast {
    pub fn new(first: &[&str], second: &[&str]) -> Self {
        let [first, second] = [profile(first), profile(second)];
        let [a, b] = [&first, &second].map(|counts| counts.iter().sum::<f64>().max(1.0));
        // Added to both shares, so that what neither has seen much of says nothing.
        let doubt = 2.0 / (a + b);
        let odds = first
            .iter()
            .zip(&second)
            .map(|(x, y)| ((x / a + doubt) / (y / b + doubt)).ln() as f32);
        Self {
            odds: odds.collect(),
        }
    }

    /// The logarithm of how much likelier the line is in the first language.
    pub fn lean(&self, line: &str) -> f32 {
        buckets(line).map(|bucket| self.odds[bucket]).sum()
    }
}

fn buckets(line: &str) -> impl Iterator<Item = usize> {
    line.as_bytes().windows(3).map(|bytes| {
        let [a, b, c] = [0, 1, 2].map(|at| bytes[at].to_ascii_lowercase());
        u32::from_le_bytes([a, b, c, 0]) as usize % BUCKETS
    })
}

fn profile(lines: &[impl AsRef<str>]) -> Vec<f64> {
    const LINES: usize = 4000;
    let mut counts = vec![0.0; BUCKETS];
    for line in lines.iter().step_by(lines.len().div_ceil(LINES).max(1)) {
        buckets(line.as_ref()).for_each(|bucket| counts[bucket] += 1.0);
    }
    counts
}
