//! What the checks against candle leave out: opening a GPU, copies, threads, and the sizes at which
//! the CUDA kernels change course. Those compare the emulated GPU with the CPU backend.
//! `scripts/check-cuda.sh` runs these tests.

#![cfg(feature = "cuda")]

use std::env;
use std::process::Command;

use blocks_kernels::{
    Attention, CachedAttention, CrossEntropy, Device, DeviceChoice, DistanceBias, Dropout, Dtype,
    Epilogue, EpilogueBackward, Error, Indices, Nccl, Norm, NormGradients, Qkv, Result, Segments,
    Tensor, View, derive_key,
};

fn gpu() -> Device {
    Device::open(DeviceChoice::Cuda(0)).unwrap()
}

fn filled(
    device: &Device,
    (rows, cols): (usize, usize),
    dtype: Dtype,
    value: impl Fn(usize) -> f32,
) -> Result<Tensor> {
    let mut tensor = device.empty(rows, cols, dtype)?;
    let values: Vec<f32> = (0..rows * cols).map(value).collect();
    device.write(tensor.view_mut(), &values)?;
    Ok(tensor)
}

/// Sixteenths from -2 to 2: bf16 holds them exactly, and many are equal.
fn floats(device: &Device, shape: (usize, usize), dtype: Dtype, seed: u64) -> Result<Tensor> {
    filled(device, shape, dtype, |at| {
        (derive_key(seed, at as u64) % 64) as f32 / 16.0 - 2.0
    })
}

fn activations(device: &Device, shape: (usize, usize), seed: u64) -> Result<Tensor> {
    floats(device, shape, device.activation_dtype(), seed)
}

fn assert_equals_cpu<const N: usize>(case: &str, compute: impl Fn(&Device) -> Result<[Tensor; N]>) {
    let outputs = |device: &Device| {
        compute(device)
            .unwrap()
            .map(|x| device.read(x.view()).unwrap())
    };
    let gpu = gpu();
    let tolerance = if gpu.activation_dtype() == Dtype::Bf16 {
        5e-3
    } else {
        1e-5
    };
    for (output, (found, expected)) in outputs(&gpu)
        .iter()
        .zip(outputs(&Device::cpu()))
        .enumerate()
    {
        let distance: f32 = found
            .iter()
            .zip(&expected)
            .map(|(a, b)| (a - b).powi(2))
            .sum();
        let error = (distance / expected.iter().map(|x| x * x).sum::<f32>()).sqrt();
        assert!(
            error < tolerance,
            "{case}: output {output} is off by {error}"
        );
    }
}

/// Whether `variable` has this value. If not, `test` is run again in a process where it has.
fn runs_with(variable: &str, value: &str, test: &str) -> bool {
    if env::var(variable).as_deref() == Ok(value) {
        return true;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command
        .args(["--ignored", "--exact", test])
        .env(variable, value)
        .output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

#[test]
fn a_gpu_that_is_not_there_is_an_error() {
    let error = Device::open(DeviceChoice::Cuda(usize::MAX)).err().unwrap();
    assert!(matches!(error, Error::NoGpu(_)), "{error}");
}

#[test]
#[ignore = "needs the emulator"]
fn auto_takes_the_gpu_in_the_best_precision_it_has() {
    let capability: u32 = env::var("EMULATED_COMPUTE_CAP").unwrap().parse().unwrap();
    let precision = if capability >= 80 { "bf16" } else { "f32" };
    let name = Device::open(DeviceChoice::Auto).unwrap().to_string();
    assert_eq!(name, format!("Emulated GPU (cuda:0, 2 GB, {precision})"));
}

#[test]
#[ignore = "needs the emulator"]
fn auto_takes_the_cpu_without_a_gpu() {
    if runs_with("EMULATED_GPUS", "0", "auto_takes_the_cpu_without_a_gpu") {
        assert!(!Device::open(DeviceChoice::Auto).unwrap().is_gpu());
    }
}

#[test]
#[ignore = "needs the emulator"]
fn an_old_driver_stops_even_auto() {
    if runs_with("EMULATED_DRIVER", "11040", "an_old_driver_stops_even_auto") {
        let error = Device::open(DeviceChoice::Auto).err().unwrap();
        assert!(error.to_string().contains("supports CUDA 11.4"), "{error}");
    }
}

#[test]
#[ignore = "needs the emulator"]
fn a_full_gpu_says_so() {
    let gpu = gpu();
    let _taken = gpu.zeros(1, 1).unwrap();
    for rows in [1 << 19, 1 << 40] {
        let error = gpu.empty(rows, 1024, Dtype::F32).err().unwrap();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    }
}

#[test]
#[ignore = "needs the emulator"]
fn uploads_from_several_threads_outlast_their_source_and_the_ring() {
    let gpu = &gpu();
    let upload = |len: usize| filled(gpu, (1, len), Dtype::F32, |at| (len + at) as f32).unwrap();
    let tensors = std::thread::scope(|scope| {
        let threads = [3, 700_001, 5_000_000, 900_000].map(|len| scope.spawn(move || upload(len)));
        threads.map(|thread| thread.join().unwrap())
    });
    for tensor in tensors {
        let expected = (tensor.cols()..2 * tensor.cols()).map(|x| x as f32);
        assert!(gpu.read(tensor.view()).unwrap().into_iter().eq(expected));
    }
}

#[test]
#[ignore = "needs the emulator"]
fn empty_work_does_nothing_and_an_empty_product_is_zero() -> Result<()> {
    let gpu = gpu();
    let (mut none, other) = (activations(&gpu, (0, 8), 1)?, gpu.activations(0, 8)?);
    let square = activations(&gpu, (8, 8), 2)?;
    gpu.zero(none.view_mut())?;
    gpu.blend(none.view_mut(), 1.0, other.view(), 1.0)?;
    gpu.matmul(none.view_mut(), 0.0, other.view(), square.view(), 1.0)?;
    let factor = gpu.norm_factor(gpu.zeros(0, 8)?.view(), 2.0, 1.0)?;
    assert_eq!(gpu.read(factor.view())?, [0.5]);
    assert!(gpu.read(none.view())?.is_empty());
    for (old, keep, expected) in [(f32::NAN, 0.0, 0.0), (3.0, 0.5, 1.5)] {
        let mut out = filled(&gpu, (8, 8), Dtype::F32, |_| old)?;
        gpu.matmul(
            out.view_mut(),
            keep,
            none.view().transposed(),
            other.view(),
            1.0,
        )?;
        assert_eq!(gpu.read(out.view())?, [expected; 64]);
    }
    Ok(())
}

/// The first round is started piece by piece, the second builds the graph, and the rest change it.
#[test]
#[ignore = "needs the emulator"]
fn a_graph_follows_new_uploads_masks_and_sentences() {
    assert_equals_cpu("replays", |device| {
        let (mut sum, weight) = (device.zeros(16, 16)?, activations(device, (16, 16), 1)?);
        for round in 1..6 {
            device.as_graph(|| {
                let table = floats(device, (40, 16), Dtype::F32, round as u64)?;
                let ids = Indices::new(device, &Vec::from_iter(round as u32..round as u32 + 24))?;
                let [mut x, mut mixed, mut out] =
                    [(); 3].map(|()| device.activations(24, 16).unwrap());
                device.embed(x.view_mut(), 0.0, table.view(), &ids, 0.5)?;
                let sentences = Segments::new(device, 1..=round)?;
                let settings = Attention {
                    queries: &sentences,
                    keys: &sentences,
                    heads: 2,
                    scale: 0.25,
                    bias: None,
                    causal: false,
                    dropout: Dropout::new(0.25, round as u64),
                };
                let [queries, keys, values] = [x.view(); 3];
                device.attention(
                    mixed.view_mut(),
                    Qkv {
                        queries,
                        keys,
                        values,
                    },
                    settings,
                )?;
                device.matmul(out.view_mut(), 0.0, mixed.view(), weight.view(), 1.0)?;
                device.matmul(sum.view_mut(), 1.0, out.view().transposed(), x.view(), 1.0)
            })?;
        }
        Ok([sum])
    });
}

#[test]
#[ignore = "needs the emulator"]
fn a_moment_is_read_without_what_follows_it() -> Result<()> {
    // The emulator has one queue, which another test's wait would run.
    if !runs_with("ALONE", "1", "a_moment_is_read_without_what_follows_it") {
        return Ok(());
    }
    let gpu = gpu();
    let (early, mut late) = (filled(&gpu, (1, 4), Dtype::F32, |_| 3.0)?, gpu.zeros(1, 4)?);
    let moment = gpu.now()?;
    gpu.blend(late.view_mut(), 0.0, early.view(), 1.0)?;
    assert_eq!(gpu.read_at(moment, early.view())?, [3.0; 4]);
    // The emulator puts work off until it is waited for.
    assert_eq!(gpu.read_at(moment, late.view())?, [0.0; 4]);
    assert_eq!(gpu.read(late.view())?, [3.0; 4]);
    Ok(())
}

#[test]
#[ignore = "needs the emulator"]
fn one_rank_sums_to_itself_inside_a_graph() -> Result<()> {
    let gpu = gpu();
    let nccl = Nccl::join(&gpu, Nccl::unique_id()?, 0, 1)?;
    let (one, mut x) = (
        filled(&gpu, (1, 999), Dtype::F32, |_| 1.0)?,
        gpu.zeros(1, 999)?,
    );
    for _ in 0..4 {
        gpu.as_graph(|| {
            gpu.blend(x.view_mut(), 1.0, one.view(), 1.0)?;
            nccl.sum(x.view_mut())?;
            gpu.blend(x.view_mut(), 2.0, one.view(), 0.0)
        })?;
    }
    assert_eq!(gpu.read(x.view())?, [30.0; 999]);
    Ok(())
}

fn qkv<'a>(queries: &'a Tensor, memory: &'a Tensor) -> Qkv<View<'a>> {
    let [keys, values] = memory.view().columns();
    Qkv {
        queries: queries.view(),
        keys,
        values,
    }
}

/// A table of 32 buckets, and those of the distances up to 40, a few in a row to each.
fn bias_parts(device: &Device, heads: usize) -> Result<(Tensor, Indices)> {
    let buckets: Vec<u32> = (0..81).map(|at| at * 31 / 80).collect();
    Ok((
        floats(device, (32, heads), Dtype::F32, 7)?,
        Indices::new(device, &buckets)?,
    ))
}

fn bias((table, buckets): &(Tensor, Indices)) -> DistanceBias<'_> {
    DistanceBias {
        table: table.view(),
        buckets,
    }
}

/// The output, and the gradients of the queries, of the keys and values, and of the bias.
fn attend(
    device: &Device,
    lengths: [&[usize]; 2],
    heads: usize,
    head_width: usize,
    biased: bool,
) -> Result<[Tensor; 4]> {
    let (parts, mut of_bias) = (bias_parts(device, heads)?, bias_parts(device, heads)?.0);
    let settings = Attention {
        queries: &Segments::new(device, lengths[0].iter().copied())?,
        keys: &Segments::new(device, lengths[1].iter().copied())?,
        heads,
        scale: 0.25,
        bias: biased.then(|| bias(&parts)),
        causal: lengths[0] == lengths[1],
        dropout: Dropout::new(0.1, 0xfedc_ba98_7654_3210),
    };
    let shape = (settings.queries.rows(), heads * head_width);
    let memory_shape = (settings.keys.rows(), 2 * shape.1);
    let (queries, memory) = (
        activations(device, shape, 1)?,
        activations(device, memory_shape, 2)?,
    );
    let (mut out, upstream) = (
        activations(device, shape, 3)?,
        activations(device, shape, 4)?,
    );
    device.attention(out.view_mut(), qkv(&queries, &memory), settings)?;
    let (mut of_queries, mut of_memory) = (
        activations(device, shape, 5)?,
        activations(device, memory_shape, 6)?,
    );
    let [keys, values] = of_memory.view_mut().columns();
    let gradients = Qkv {
        queries: of_queries.view_mut(),
        keys,
        values,
    };
    let added_to = biased.then(|| of_bias.view_mut());
    device.attention_backward(
        gradients,
        added_to,
        upstream.view(),
        qkv(&queries, &memory),
        settings,
    )?;
    Ok([out, of_queries, of_memory, of_bias])
}

fn with_and_without(width: usize) -> [(usize, bool); 2] {
    [(width, false), (width, true)]
}

#[test]
#[ignore = "needs the emulator"]
fn attention_crosses_tiles_at_every_width() {
    let (some, others): (&[usize], &[usize]) = (&[32, 1, 33, 65, 8, 16], &[9, 97, 32, 31, 1, 17]);
    for (width, biased) in [1, 7, 32, 33, 64, 80, 128]
        .into_iter()
        .flat_map(with_and_without)
    {
        for lengths in [[some, some], [some, others]] {
            assert_equals_cpu(&format!("{lengths:?}, {width} wide, {biased}"), |device| {
                attend(device, lengths, 2, width, biased)
            });
        }
    }
    assert_equals_cpu("a long sentence", |device| {
        attend(device, [&[1100], &[1100]], 1, 16, true)
    });
}

#[test]
#[ignore = "needs the emulator"]
fn a_head_that_is_too_wide_is_refused() {
    let error = attend(&gpu(), [&[2], &[2]], 1, 129, false).err().unwrap();
    assert!(error.to_string().contains("at most 128"), "{error}");
}

#[test]
#[ignore = "needs the emulator"]
fn cached_attention_takes_every_width() {
    for (width, biased) in [7, 32, 33, 80, 128].into_iter().flat_map(with_and_without) {
        assert_equals_cpu(&format!("{width} wide, {biased}"), |device| {
            let parts = bias_parts(device, 3)?;
            let lists = Segments::new(device, [1, 4, 5, 1030])?;
            let rows: Vec<u32> = (0..lists.rows() as u32).map(|at| at * 7 % 50).collect();
            let settings = CachedAttention {
                lists: &lists,
                rows: &Indices::new(device, &rows)?,
                heads: 3,
                scale: 0.25,
                bias: biased.then(|| bias(&parts)),
            };
            let (queries, cache) = (
                activations(device, (4, 3 * width), 1)?,
                activations(device, (50, 6 * width), 2)?,
            );
            let mut out = device.activations(4, 3 * width)?;
            device.cached_attention(out.view_mut(), qkv(&queries, &cache), settings)?;
            Ok([out])
        });
    }
}

/// Each writes to a misaligned window, and must leave what surrounds it alone.
#[test]
#[ignore = "needs the emulator"]
fn row_operations_keep_to_wide_windows() {
    let (rows, cols) = (70, 2100);
    assert_equals_cpu("windows", |device| {
        let wider = |seed| activations(device, (rows, cols + 11), seed);
        let vector = |seed| floats(device, (1, cols), Dtype::F32, seed);
        fn window(x: &mut Tensor) -> blocks_kernels::ViewMut<'_> {
            let (cols, mut rest) = (x.cols() - 11, x.view_mut());
            rest.take_cols(3);
            rest.take_cols(cols)
        }
        let (x, upstream) = (
            activations(device, (rows, cols), 1)?,
            activations(device, (rows, cols), 2)?,
        );
        let (gain, dropout) = (vector(3)?, Dropout::new(0.5, 4));

        let norm = Norm {
            gain: gain.view(),
            shift: None,
            centered: true,
            epsilon: 1e-5,
        };
        let (mut normed, mut of_x, mut of_gain) = (wider(5)?, wider(6)?, vector(7)?);
        device.norm(window(&mut normed), x.view(), norm)?;
        let gradients = NormGradients {
            input: window(&mut of_x),
            accumulate: true,
            gain: Some(of_gain.view_mut()),
            shift: None,
        };
        device.norm_backward(gradients, upstream.view(), x.view(), norm)?;

        let (mut dropped, mut unchanged, mut of_bias) = (wider(8)?, wider(9)?, vector(10)?);
        let epilogue = Epilogue {
            bias: None,
            relu: false,
            dropout,
            residual: Some(x.view()),
        };
        device.epilogue(window(&mut dropped), epilogue)?;
        let only_bias = EpilogueBackward {
            upstream: None,
            relu_output: None,
            dropout: Dropout::NONE,
            bias_gradient: Some(of_bias.view_mut()),
        };
        device.epilogue_backward(window(&mut unchanged), only_bias)?;

        let (mut logits, mut losses) = (wider(11)?, device.zeros(rows, 2)?);
        let targets: Vec<u32> = (0..rows)
            .map(|row| (row * (cols - 1) / (rows - 1)) as u32)
            .collect();
        let loss = CrossEntropy {
            smoothing: 0.1,
            gradient_scale: Some(4.0),
        };
        device.cross_entropy(
            losses.view_mut(),
            window(&mut logits),
            &Indices::new(device, &targets)?,
            loss,
        )?;
        Ok([
            normed, of_x, of_gain, dropped, unchanged, of_bias, logits, losses,
        ])
    });
}

#[test]
#[ignore = "needs the emulator"]
fn top_k_orders_ties_as_the_cpu_does() {
    for (vocabulary, k) in [(5, 5), (3001, 128)] {
        let [found, expected] = [gpu(), Device::cpu()].map(|device| {
            let logits = floats(&device, (3, vocabulary), Dtype::F32, 1).unwrap();
            let ban = |token| {
                if token % 2 == 0 {
                    f32::NEG_INFINITY
                } else {
                    0.0
                }
            };
            let penalty = filled(&device, (1, vocabulary), Dtype::F32, ban).unwrap();
            device.top_k(logits.view(), penalty.view(), k).unwrap()
        });
        assert_eq!(found.len(), 3 * k);
        for (found, expected) in found.iter().zip(expected) {
            if expected.log_probability.is_finite() {
                assert_eq!(found.token, expected.token);
                assert!((found.log_probability - expected.log_probability).abs() < 1e-5);
            } else {
                assert_eq!(found.log_probability, f32::NEG_INFINITY);
                assert!((found.token as usize) < vocabulary);
            }
        }
    }
}
