//! A model's weights: one flat buffer on a device.

use blocks_kernels::{Device, Dtype, Tensor, View, ViewMut};
use blocks_manifest::WeightsFile;

use crate::layout::Param;
use crate::{Layout, Result, TensorSpec};

fn window<'a>(flat: View<'a>, spec: &TensorSpec) -> View<'a> {
    flat.matrix_at(spec.offset, spec.rows, spec.cols)
}

fn window_mut<'a>(flat: ViewMut<'a>, spec: &TensorSpec) -> ViewMut<'a> {
    flat.matrix_at(spec.offset, spec.rows, spec.cols)
}

pub struct Parameters {
    device: Device,
    layout: Layout,
    /// f32
    master: Tensor,
    /// The same, rounded for matrix products, where activations are not f32.
    rounded: Option<Tensor>,
}

impl Parameters {
    pub(crate) fn zeros(device: &Device, layout: Layout) -> Result<Self> {
        let rounds = device.activation_dtype() != Dtype::F32;
        let rounded = rounds.then(|| device.activations(1, layout.flat_len()));
        Ok(Self {
            device: device.clone(),
            master: device.zeros(1, layout.flat_len())?,
            rounded: rounded.transpose()?,
            layout,
        })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// All the weights, `[1, flat_len]` in f32.
    pub fn flat(&self) -> View<'_> {
        self.master.view()
    }

    pub fn values(&self, spec: &TensorSpec) -> Result<Vec<f32>> {
        Ok(self.device.read(window(self.flat(), spec))?)
    }

    /// The flat weights and their rounded copy, for an optimiser, which writes both in one pass.
    pub fn both_mut(&mut self) -> (ViewMut<'_>, Option<ViewMut<'_>>) {
        (
            self.master.view_mut(),
            self.rounded.as_mut().map(Tensor::view_mut),
        )
    }

    /// Changes the weights, and then their rounded copy.
    pub fn update(&mut self, change: impl FnOnce(&Layout, ViewMut) -> Result<()>) -> Result<()> {
        change(&self.layout, self.master.view_mut())?;
        if let Some(rounded) = &mut self.rounded {
            (self.device).blend(rounded.view_mut(), 0.0, self.master.view(), 1.0)?;
        }
        Ok(())
    }

    /// Replaces every tensor for which `values` gives some.
    pub fn assign(
        &mut self,
        mut values: impl FnMut(&TensorSpec) -> Option<Vec<f32>>,
    ) -> Result<()> {
        let device = self.device.clone();
        self.update(|layout, mut flat| {
            for spec in layout.tensors() {
                if let Some(values) = values(spec) {
                    device.write(window_mut(flat.reborrow(), spec), &values)?;
                }
            }
            Ok(())
        })
    }

    /// Replaces every tensor for which `stored_as` names one in the file, whose shapes have been
    /// checked. Of a stored table with more rows, it takes the first.
    pub(crate) fn load(
        &mut self,
        file: &mut WeightsFile,
        stored_as: impl Fn(&TensorSpec) -> Option<String>,
    ) -> Result<()> {
        let device = self.device.clone();
        self.update(|layout, mut flat| {
            for spec in layout.tensors() {
                let Some(name) = stored_as(spec) else {
                    continue;
                };
                let mut rest = flat.reborrow().matrix_at(spec.offset, 1, spec.elements());
                file.read_f32(&name, |values| -> Result<()> {
                    let values = &values[..values.len().min(rest.cols())];
                    Ok(device.write(rest.take_cols(values.len()), values)?)
                })?;
            }
            Ok(())
        })
    }

    pub(crate) fn exact(&self, param: Param) -> View<'_> {
        window(self.flat(), self.layout.spec(param))
    }

    /// A tensor in the type that matrix products take.
    pub(crate) fn operand(&self, param: Param) -> View<'_> {
        let flat = self.rounded.as_ref().unwrap_or(&self.master);
        window(flat.view(), self.layout.spec(param))
    }
}
