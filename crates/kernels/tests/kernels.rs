use blocks_kernels::{
    CachedAttention, Device, DeviceChoice, DistanceBias, Dtype, Indices, Qkv, Segments, check,
};

fn assert_kernels_pass(device: &Device) {
    let outcomes = check::all_kernels(device).unwrap();
    assert!(
        outcomes.iter().all(check::Outcome::passed),
        "{device}: {outcomes:#?}"
    );
}

#[test]
fn cpu_kernels_equal_candle_with_any_number_of_threads() {
    for threads in [1, 2, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap()
            .install(|| assert_kernels_pass(&Device::cpu()));
    }
}

#[test]
fn the_best_device_at_hand_equals_candle() {
    assert_kernels_pass(&Device::open(DeviceChoice::Auto).unwrap());
}

#[test]
fn a_wrong_shape_names_the_operation_and_both_sizes() {
    let device = Device::cpu();
    let (a, mut out) = (device.zeros(2, 3).unwrap(), device.zeros(2, 3).unwrap());
    let error = device.matmul(out.view_mut(), 0.0, a.view(), a.view(), 1.0);
    let expected = "matmul: expected the inner size to be 3, found 2";
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn an_id_outside_the_table_is_refused() {
    let device = Device::cpu();
    let (table, mut out) = (device.zeros(4, 3).unwrap(), device.zeros(1, 3).unwrap());
    let ids = Indices::new(&device, &[4]).unwrap();
    let error = device.embed(out.view_mut(), 0.0, table.view(), &ids, 1.0);
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("at most 4, found 5")
    );
}

#[test]
fn a_bias_that_would_be_read_out_of_bounds_is_refused() {
    let device = Device::cpu();
    let (x, mut out) = (device.zeros(1, 2).unwrap(), device.zeros(1, 2).unwrap());
    for (heads, buckets, complaint) in [
        (2, &[0, 4, 1][..], "at most 4, found 5"),
        (2, &[0, 1], "the indices to be ((1, 3), U32)"),
        (2, &[], "the indices to be ((1, 1), U32)"),
        (1, &[0], "the bias to be ((4, 2), F32)"),
    ] {
        let table = device.zeros(4, heads).unwrap();
        let attention = CachedAttention {
            lists: &Segments::new(&device, [1]).unwrap(),
            rows: &Indices::new(&device, &[0]).unwrap(),
            heads: 2,
            scale: 1.0,
            bias: Some(DistanceBias {
                table: table.view(),
                buckets: &Indices::new(&device, buckets).unwrap(),
            }),
        };
        let [queries, keys, values] = [x.view(); 3];
        let error = device.cached_attention(
            out.view_mut(),
            Qkv {
                queries,
                keys,
                values,
            },
            attention,
        );
        let error = error.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn more_memory_than_there_is_is_an_error() {
    let error = Device::cpu()
        .empty(1 << 30, 1 << 20, Dtype::F32)
        .err()
        .unwrap();
    assert!(error.to_string().contains("out of memory"), "{error}");
}
