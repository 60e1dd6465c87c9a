//! Spreads an operation over threads. The split depends only on sizes and the number of threads,
//! so a run repeats bit for bit.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::simd::vectorized;
use crate::ViewMut;

/// Less work than this, in elements touched, costs more to hand over than to do.
const SMALLEST_PART: usize = 24_000;

thread_local! {
    /// Whether this thread runs one of as many jobs as there are threads.
    static IN_JOB: Cell<bool> = const { Cell::new(false) };
}

pub fn run_jobs<J: Send, T: Send>(
    jobs: Vec<J>,
    threads: usize,
    run: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    if jobs.len() < threads || IN_JOB.get() {
        return jobs.into_par_iter().map(&run).collect();
    }
    // A queue hands the jobs out in order, so a caller balances them by putting long ones first.
    let queue = Mutex::new(jobs.into_iter().enumerate());
    let next = || queue.lock().expect("taking a job cannot panic").next();
    let drain = |_| {
        IN_JOB.set(true);
        let results: Vec<_> = std::iter::from_fn(next)
            .map(|(at, job)| (at, run(job)))
            .collect();
        IN_JOB.set(false);
        results
    };
    let mut results: Vec<_> = (0..threads).into_par_iter().flat_map_iter(drain).collect();
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Equal parts of `0..len`, one a thread, each starting at a multiple of `align`.
pub fn ranges(len: usize, work: usize, align: usize) -> impl Iterator<Item = Range<usize>> {
    let threads = if IN_JOB.get() {
        1
    } else {
        rayon::current_num_threads()
    };
    let parts = (work / SMALLEST_PART).clamp(1, threads);
    let step = len.div_ceil(parts).max(1).next_multiple_of(align);
    (0..len)
        .step_by(step)
        .map(move |start| start..len.min(start + step))
}

/// Runs `work`, vectorised, on every part. Mark it `#[inline(always)]`, or it is not vectorised.
#[inline(always)]
pub fn map<P: Send, T: Send>(mut parts: Vec<P>, work: impl Fn(P) -> T + Sync) -> Vec<T> {
    let run = |part| {
        vectorized(
            #[inline(always)]
            || work(part),
        )
    };
    if parts.len() <= 1 {
        return parts.pop().map(run).into_iter().collect();
    }
    parts.into_par_iter().map(run).collect()
}

/// `out` cut into bands of rows, each with its first row's number.
pub fn row_parts(mut out: ViewMut, work: usize) -> Vec<(usize, ViewMut)> {
    ranges(out.rows(), work, 1)
        .map(|rows| (rows.start, out.take_rows(rows.len())))
        .collect()
}

/// `out` cut into bands of columns, each with its range. Bands start on cache lines.
pub fn column_parts(mut out: ViewMut, work: usize) -> Vec<(Range<usize>, ViewMut)> {
    ranges(out.cols(), work, 16)
        .map(|cols| (cols.clone(), out.take_cols(cols.len())))
        .collect()
}

/// Runs `work` on each row of `out` with its number. Mark it `#[inline(always)]`.
#[inline(always)]
pub fn for_each_row(out: ViewMut, work: impl Fn(usize, &mut [f32]) + Sync) {
    let elements = out.rows() * out.cols();
    map(
        row_parts(out, elements),
        #[inline(always)]
        |(first, mut band)| {
            for row in 0..band.rows() {
                work(first + row, band.row_mut(row));
            }
        },
    );
}
