//! The side of every rank but 0.

use std::collections::VecDeque;
use std::rc::Rc;

use blocks_kernels::Device;
use blocks_model::Transformer;

use super::orders::{self, Order, RELEASE, Report};
use super::{Adder, Link, tensors};
use crate::evaluation::Measures;
use crate::step::{Queued, Stepper};
use crate::{Error, Result, Settings};

struct Replica {
    model: Transformer,
    stepper: Stepper,
    settings: Settings,
    unreported: VecDeque<Queued>,
}

/// Works for rank 0 until it is dismissed. If `is_to_stop` says yes, rank 0 saves and stops.
pub fn follow(link: Rc<dyn Link>, device: &Device, is_to_stop: &dyn Fn() -> bool) -> Result<()> {
    let (mut adder, mut replica) = (None, None::<Replica>);
    let unexpected = || Error::OtherBuild { rank: 0 };
    loop {
        match (orders::receive(link.as_ref(), 0)?, &mut replica) {
            (Order::Connect { release, nccl_id }, _) if release == RELEASE => {
                if nccl_id.is_some() != device.is_gpu() {
                    return Err(Error::OtherDevice(device.to_string()));
                }
                let id = nccl_id.map(|id| id.try_into().map_err(|_| unexpected()));
                adder = Some(Adder::join(&link, device, id.transpose()?)?);
            }
            (
                Order::Begin {
                    blueprint,
                    settings,
                    steps_taken,
                },
                _,
            ) => {
                let mut model = Transformer::zeros(device, *blueprint)?;
                let mut stepper = Stepper::new(&model, &settings, link.ranks(), steps_taken)?;
                tensors::share(link.as_ref(), &mut model, &mut stepper)?;
                replica = Some(Replica {
                    model,
                    stepper,
                    settings,
                    unreported: VecDeque::new(),
                });
            }
            (Order::Step { share, rate, step }, Some(it)) => {
                let work = (&share, adder.as_ref());
                let queued = (it.stepper).step(&mut it.model, work, &it.settings, rate, step)?;
                it.unreported.push_back(queued);
            }
            (Order::Report, Some(it)) => {
                let report = Report {
                    loss: it.unreported.pop_front().ok_or_else(unexpected)?.loss()?,
                    is_to_stop: is_to_stop(),
                };
                orders::send(link.as_ref(), 0, &report);
            }
            (Order::Measure(pairs, wanted), Some(it)) => {
                orders::send(link.as_ref(), 0, &Measures::of(&it.model, &pairs, wanted)?);
            }
            (Order::End, _) => {
                replica = None;
                device.trim();
            }
            (Order::Leave, _) => return Ok(()),
            _ => return Err(unexpected()),
        }
    }
}
