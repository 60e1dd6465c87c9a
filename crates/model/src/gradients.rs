//! The gradients of the tensors that are trained, in one flat buffer. Frozen ones take no room.

use std::collections::BTreeSet;
use std::sync::Arc;

use blocks_kernels::{Tensor, View, ViewMut};

use crate::layout::Param;
use crate::{Layout, Parameters, Result, Stretch, TensorSpec};

/// For each tensor, where its gradient lies, unless it is frozen.
#[derive(Clone, Default)]
pub(crate) struct Places(Arc<[Option<usize>]>);

impl Places {
    /// Whether they are those of a pass that does not train.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, param: Param) -> Option<usize> {
        *self.0.get(param.number())?
    }
}

/// Backward passes add to these, so a batch may come in several parts.
pub struct Gradients {
    layout: Layout,
    pub(crate) places: Places,
    flat: Tensor,
}

impl Gradients {
    /// For every tensor that `frozen` does not name.
    pub fn zeros(parameters: &Parameters, frozen: &BTreeSet<String>) -> Result<Self> {
        let layout = parameters.layout().clone();
        let (places, len) = layout.pack(|spec| !frozen.contains(&spec.name));
        Ok(Self {
            flat: parameters.device().zeros(1, len)?,
            places: Places(places.into()),
            layout,
        })
    }

    /// One row of f32, in the order of the weights.
    pub fn flat(&self) -> View<'_> {
        self.flat.view()
    }

    pub fn flat_mut(&mut self) -> ViewMut<'_> {
        self.flat.view_mut()
    }

    /// `None` if the tensor is frozen.
    pub fn view(&self, spec: &TensorSpec) -> Option<View<'_>> {
        let place = self.places.of(spec.param)?;
        Some(self.flat().matrix_at(place, spec.rows, spec.cols))
    }

    /// One row, laid out as the weights of the stretch are. None of them may be frozen.
    pub fn along(&mut self, stretch: &Stretch) -> ViewMut<'_> {
        let place = (self.places.of(stretch.tensors[0].param)).expect("the stretch is trained");
        self.flat
            .view_mut()
            .matrix_at(place, 1, stretch.range.len())
    }

    pub(crate) fn of(&mut self, param: Param) -> Option<ViewMut<'_>> {
        let [gradient] = self.of_each([Some(param)]);
        gradient
    }

    /// Several at once, given in the order of the buffer.
    pub(crate) fn of_each<const N: usize>(
        &mut self,
        params: [Option<Param>; N],
    ) -> [Option<ViewMut<'_>>; N] {
        let (mut rest, mut taken) = (self.flat.view_mut(), 0);
        params.map(|param| {
            let (spec, gap) = (self.layout.spec(param?), self.places.of(param?)? - taken);
            taken += gap + spec.elements();
            let window = rest.take_cols(gap + spec.elements());
            Some(window.matrix_at(gap, spec.rows, spec.cols))
        })
    }
}
