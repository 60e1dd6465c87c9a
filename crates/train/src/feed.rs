//! Batches, made on another thread while the steps before them run.

use std::sync::mpsc::{self, Receiver};
use std::thread::Scope;

use blocks_text::{Batch, Batches, Position};

const AHEAD: usize = 2;

/// Its thread ends when it is dropped.
pub(crate) struct Feed(Receiver<(Batch, Position)>);

impl Feed {
    pub fn start<'s>(
        scope: &'s Scope<'s, '_>,
        mut batches: Batches<'s>,
        mut from: Position,
    ) -> Self {
        let (sender, receiver) = mpsc::sync_channel(AHEAD);
        scope.spawn(move || while sender.send((batches.take(&mut from), from)).is_ok() {});
        Self(receiver)
    }

    /// The next batch, and the position after it.
    pub fn take(&self) -> (Batch, Position) {
        self.0.recv().expect("epochs have no end")
    }
}
