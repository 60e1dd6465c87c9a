//! Rank 0's side: each thing that it does to a model, it has the others do to theirs.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use blocks_kernels::{Device, Nccl};
use blocks_model::{Loss, Transformer};
use blocks_text::Batch;
use serde::de::DeserializeOwned;

use super::orders::{self, Order, RELEASE, Report};
use super::{Adder, Link, tensors};
use crate::evaluation::{Measures, Wanted};
use crate::step::{Queued, Share, Stepper};
use crate::{Result, Settings};

/// The ranks that share a run's work, as rank 0 sees them. The default is one process alone.
#[derive(Default)]
pub struct Ranks {
    link: Option<Rc<dyn Link>>,
    adder: OnceCell<Adder>,
    /// Whether rank 0 failed while the others may be waiting for something other than an order.
    is_broken: Cell<bool>,
    is_to_stop: Cell<bool>,
}

impl Ranks {
    /// Each of the others calls [`follow`](super::follow).
    pub fn leading(link: Rc<dyn Link>) -> Self {
        Self {
            link: Some(link),
            ..Self::default()
        }
    }

    pub fn count(&self) -> usize {
        self.link.as_ref().map_or(1, |link| link.ranks())
    }

    /// Lets the others go. `false` if they are past hearing it, and the job must be ended by force.
    pub fn dismiss(&self) -> bool {
        if !self.is_broken.get() {
            self.tell_all(&Order::Leave);
        }
        !self.is_broken.get()
    }

    /// Whether one of the others has been asked to stop.
    pub(crate) fn is_to_stop(&self) -> bool {
        self.is_to_stop.get()
    }

    /// Gives the others copies of the model and its moments.
    pub(crate) fn begin(
        &self,
        model: &mut Transformer,
        stepper: &mut Stepper,
        settings: &Settings,
        steps_taken: u64,
    ) -> Result<()> {
        let Some(link) = &self.link else {
            return Ok(());
        };
        self.together(|| {
            self.connect(link, model.device())?;
            self.tell_all(&Order::Begin {
                blueprint: Box::new(model.blueprint().clone()),
                settings: settings.clone(),
                steps_taken,
            });
            tensors::share(link.as_ref(), model, stepper)
        })
    }

    /// Each must be followed by [`Self::loss`], in the same order.
    pub(crate) fn step(
        &self,
        (model, stepper): (&mut Transformer, &mut Stepper),
        batch: &Batch,
        settings: &Settings,
        rate: f32,
        step: u64,
    ) -> Result<Queued> {
        let shares = Share::all_of(batch, self.count(), model.blueprint());
        let own = self.hand_out(shares, |share| Order::Step { share, rate, step });
        self.together(|| stepper.step(model, (&own, self.adder.get()), settings, rate, step))
    }

    /// Of the whole batch.
    pub(crate) fn loss(&self, own: Queued) -> Result<Loss> {
        self.tell_all(&Order::Report);
        self.together(|| {
            let mut loss = own.loss()?;
            for report in self.answers::<Report>()? {
                loss += report.loss;
                self.is_to_stop.update(|was| was || report.is_to_stop);
            }
            Ok(loss)
        })
    }

    pub(crate) fn measure(
        &self,
        model: &Transformer,
        pairs: &Batch,
        wanted: Wanted,
    ) -> Result<Measures> {
        let shares = Share::all_of(pairs, self.count(), model.blueprint());
        let own = self.hand_out(shares, |share| Order::Measure(share.batch, wanted));
        self.together(|| {
            let mut all = Measures::of(model, &own.batch, wanted)?;
            for theirs in self.answers()? {
                all.append(theirs);
            }
            Ok(all)
        })
    }

    /// The others free their copies.
    pub(crate) fn end(&self) {
        self.tell_all(&Order::End);
    }

    fn connect(&self, link: &Rc<dyn Link>, device: &Device) -> Result<()> {
        if self.adder.get().is_none() {
            let id = device.is_gpu().then(Nccl::unique_id).transpose()?;
            self.tell_all(&Order::Connect {
                release: RELEASE.to_owned(),
                nccl_id: id.map(Vec::from),
            });
            let adder = Adder::join(link, device, id)?;
            self.adder.get_or_init(|| adder);
        }
        Ok(())
    }

    fn together<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().inspect_err(|_| self.is_broken.set(true))
    }

    fn others(&self) -> impl Iterator<Item = (&dyn Link, usize)> {
        (self.link.iter()).flat_map(|link| (1..link.ranks()).map(|rank| (link.as_ref(), rank)))
    }

    fn tell_all(&self, order: &Order) {
        (self.others()).for_each(|(link, rank)| orders::send(link, rank, order));
    }

    /// Returns rank 0's own.
    fn hand_out(&self, mut shares: Vec<Share>, order: impl Fn(Share) -> Order) -> Share {
        for ((link, rank), share) in self.others().zip(shares.drain(1..)) {
            orders::send(link, rank, &order(share));
        }
        shares.remove(0)
    }

    fn answers<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        (self.others())
            .map(|(link, rank)| orders::receive(link, rank))
            .collect()
    }
}
