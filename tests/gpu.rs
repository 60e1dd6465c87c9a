//! Every stage on a GPU. `scripts/check-cuda.sh` runs this on the emulator.

use crate::common::Sandbox;
use crate::task::pair;

#[test]
#[ignore = "needs `--features cuda`, and a GPU or the emulator"]
fn pretraining_fine_tuning_and_search_on_a_gpu_follow_the_cpu() {
    let run = |device: &str| {
        let sandbox = Sandbox::new();
        sandbox.write_pairs("data/train.it-de", 0..30);
        sandbox.write_pairs("data/dev.it-de", 30..32);
        let flags = "--max-steps 4 --batch-tokens 30 --dropout 0.2 --beam 2";
        let results = sandbox.json(&format!(
            "compose --src it --tgt de {flags} --device {device}"
        ));
        (sandbox, results)
    };
    let ((sandbox, on_cpu), (_, on_gpu)) = (run("cpu"), run("cuda"));
    for figure in [
        "/pretraining/it/dev_loss",
        "/pretraining/de/dev_loss",
        "/dev_loss",
    ] {
        let [cpu, gpu] =
            [&on_cpu, &on_gpu].map(|run| run.pointer(figure).unwrap().as_f64().unwrap());
        assert!(
            (gpu / cpu - 1.0).abs() < 0.03,
            "{figure}: {gpu} against {cpu}"
        );
    }
    let [cpu, gpu] = ["cpu", "cuda"].map(|device| {
        let output = sandbox.run_with_input(
            &format!("translate it-de --beam 2 --device {device}"),
            &pair(40)[0],
        );
        output.stdout.split_whitespace().next().unwrap().to_owned()
    });
    assert_eq!(gpu, cpu);
    assert_eq!(sandbox.json("doctor --device cuda")["passed"], true);
}
