//! Whether two texts look like one language.

/// From 0 to 1: the cosine of their counts of three-byte sequences, on a few thousand lines each.
pub fn resemblance(a: &[impl AsRef<str>], b: &[impl AsRef<str>]) -> f64 {
    let (a, b) = (profile(a), profile(b));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt().max(1.0)
}

fn profile(lines: &[impl AsRef<str>]) -> Vec<f64> {
    const LINES: usize = 4000;
    const BUCKETS: usize = 65_521;
    let mut counts = vec![0.0; BUCKETS];
    for line in lines.iter().step_by(lines.len().div_ceil(LINES).max(1)) {
        for bytes in line.as_ref().to_lowercase().as_bytes().windows(3) {
            let number = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]);
            counts[number as usize % BUCKETS] += 1.0;
        }
    }
    counts
}
