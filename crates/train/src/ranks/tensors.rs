//! Tensors among the ranks: rank 0's weights and moments as a run begins, and each step's gradients.

use std::rc::Rc;

use blocks_kernels::{Device, Nccl, ViewMut};
use blocks_model::Transformer;

use super::Link;
use crate::Result;
use crate::step::Stepper;

/// The values that pass through the host at a time: few enough to stay in its cache.
const CHUNK: usize = 1 << 18;

/// Sums gradients over all ranks.
pub(crate) enum Adder {
    Host(Rc<dyn Link>),
    Gpu(Nccl),
}

impl Adder {
    /// All ranks call it, with the same id if they are on GPUs.
    pub(super) fn join(
        link: &Rc<dyn Link>,
        device: &Device,
        nccl_id: Option<[u8; 128]>,
    ) -> Result<Self> {
        Ok(match nccl_id {
            Some(id) => Self::Gpu(Nccl::join(device, id, link.rank(), link.ranks())?),
            None => Self::Host(link.clone()),
        })
    }

    /// In place. A GPU is not waited for.
    pub fn sum(&self, device: &Device, row: ViewMut) -> Result<()> {
        match self {
            Self::Gpu(nccl) => Ok(nccl.sum(row)?),
            Self::Host(link) => {
                let mut own = Vec::new();
                Ok(through_host(device, row, |values| {
                    own.clear();
                    own.extend_from_slice(values);
                    link.sum(&own, values);
                })?)
            }
        }
    }
}

/// All ranks call it, and end with rank 0's.
pub(super) fn share(link: &dyn Link, model: &mut Transformer, stepper: &mut Stepper) -> Result<()> {
    let device = model.device().clone();
    let share = |row: ViewMut| through_host(&device, row, |values| link.broadcast(values));
    model.parameters.update(|_, flat| Ok(share(flat)?))?;
    (stepper.optimizer).visit_moments(|_, _, moments| Ok(share(moments)?))
}

fn through_host(
    device: &Device,
    mut row: ViewMut,
    mut change: impl FnMut(&mut [f32]),
) -> blocks_kernels::Result<()> {
    while row.cols() > 0 {
        let chunk = row.take_cols(row.cols().min(CHUNK));
        let mut values = device.read(chunk.view())?;
        change(&mut values);
        device.write(chunk, &values)?;
    }
    Ok(())
}
