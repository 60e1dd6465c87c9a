//! Whole models on a GPU against the CPU.

use blocks_kernels::{Device, DeviceChoice, Dtype};
use blocks_model::{Search, SearchSettings, Transformer};

use crate::equivalence::{NOISE, gradients};
use crate::fixture::{BATCH, all_blueprints, all_values, model, relative_error};
use crate::freezing::assert_freezing_only_leaves_out;

#[test]
#[ignore = "needs `--features cuda`, and a GPU or the emulator"]
fn gradients_and_search_on_a_gpu_follow_the_cpu() {
    let gpu = Device::open(DeviceChoice::Cuda(0)).unwrap();
    let tolerance = if gpu.activation_dtype() == Dtype::Bf16 {
        0.2
    } else {
        1e-4
    };
    for on_cpu in all_blueprints().map(model) {
        let mut on_gpu = Transformer::zeros(&gpu, on_cpu.blueprint().clone()).unwrap();
        let mut values = all_values(&on_cpu).into_iter();
        on_gpu.parameters.assign(|_| values.next()).unwrap();

        let pass = |model| gradients(model, &[&BATCH], NOISE).1;
        // Work becomes a graph when it comes again, and the first pass also fills a table.
        let as_graph = || gpu.as_graph(|| Ok::<_, blocks_kernels::Error>(pass(&on_gpu)));
        let [_, _, found] = [(); 3].map(|()| as_graph().unwrap());
        let expected = pass(&on_cpu);
        let error = relative_error(&found.concat(), &expected.concat());
        assert!(error < tolerance, "{error}");

        assert_freezing_only_leaves_out(&on_gpu, tolerance);

        let settings = SearchSettings {
            extra_tokens: 1,
            ..SearchSettings::default()
        };
        let [found, expected] = [&on_gpu, &on_cpu].map(|model| {
            let found = Search::new(model, settings)
                .unwrap()
                .translate(&[BATCH[0].source.to_vec()]);
            [found.unwrap()[0].log_probability]
        });
        assert!(relative_error(&found, &expected) < tolerance);
    }
}
