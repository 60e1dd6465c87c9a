//! One command started as several ranks.

use crate::common::{Sandbox, assert_contains};

#[test]
fn several_tasks_are_refused_where_they_would_race_and_one_is_not() {
    let (mut sandbox, pretrain) = (Sandbox::new(), "pretrain it --max-steps 0");
    sandbox.set("SLURM_STEP_NUM_TASKS", "4");
    assert_contains(&sandbox.fail("sweep study"), "one of 4 ranks");
    if !cfg!(feature = "mpi") {
        assert_contains(&sandbox.fail(pretrain), "`--features mpi`");
        assert!(!sandbox.has_block("it-encoder"));
    }
    // As under `mpirun -n 1` in a Slurm job of four machines.
    sandbox.set("OMPI_COMM_WORLD_SIZE", "1");
    sandbox.ok(pretrain);
}

#[cfg(all(unix, feature = "mpi"))]
mod under_mpirun {
    use std::process::Command;

    use blocks_manifest::{WEIGHTS_FILE, WeightsFile};
    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::common::Output;
    use crate::resume::{start_and_wait, steps_saved};
    use crate::task::lines;

    /// Each rank leaves its process id in a file. Only rank 0 is in the workspace.
    fn mpirun(sandbox: &Sandbox, ranks: usize, args: &str) -> Command {
        const RANK: &str = r#"rank=$OMPI_COMM_WORLD_RANK; echo $$ > pid.$rank; [ $rank = 0 ] || cd /; exec "$0" "$@""#;
        let (blocks, mut mpirun) = (sandbox.command(args), Command::new("mpirun"));
        // Probing for networks takes longer than these runs.
        let flags = "--allow-run-as-root --oversubscribe --bind-to none \
                     --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include 127.0.0.0/8";
        (mpirun.args(flags.split_whitespace()))
            .args(["-n", &ranks.to_string(), "sh", "-c", RANK])
            .arg(blocks.get_program())
            .args(blocks.get_args())
            .current_dir(sandbox.path(""))
            .env_remove("BLOCKS_REGISTRY");
        mpirun
    }

    #[track_caller]
    fn ok(sandbox: &Sandbox, ranks: usize, args: &str) -> Output {
        let output = Output::of(&mut mpirun(sandbox, ranks, args));
        assert_eq!(output.code, 0, "{}", output.stderr);
        output
    }

    fn weights(sandbox: &Sandbox, name: &str) -> Vec<f32> {
        let path = sandbox.path("blocks").join(name).join(WEIGHTS_FILE);
        let (mut file, mut values) = (WeightsFile::open(&path).unwrap(), Vec::new());
        let mut names = Vec::from_iter(file.tensors().into_keys());
        names.sort();
        for name in names {
            let keep = |chunk: &[f32]| {
                values.extend(chunk);
                Ok::<_, blocks_manifest::Error>(())
            };
            file.read_f32(&name, keep).unwrap();
        }
        values
    }

    /// `most` is for the mean gap between weights. Two ranks cut a batch as two threads do, and so
    /// have none; a lost share, or another dropout mask, makes one of over 1e-4.
    #[track_caller]
    fn assert_same([one, other]: [&Sandbox; 2], name: &str, most: f32) {
        let [ours, theirs] = [one, other].map(|it| weights(it, name));
        let gaps = ours.iter().zip(&theirs).map(|(a, b)| (a - b).abs());
        let mean = gaps.sum::<f32>() / ours.len() as f32;
        assert!(mean <= most, "the weights of {name} differ by {mean}");
        let [ours, theirs] = [one, other].map(|it| it.manifest(name).training.unwrap());
        assert_eq!(ours.tokens_seen, theirs.tokens_seen, "{name}");
        assert!((ours.dev_loss - theirs.dev_loss).abs() < 1e-3, "{name}");
    }

    #[test]
    #[ignore = "needs Open MPI's `mpirun`"]
    fn two_ranks_train_every_stage_as_one_process_does() {
        // Both pre-trainings, the bridge, and fine-tuning with weights that thaw.
        let command = "compose --src it --tgt de --train a.it a.de --mono de b.de --dict it-de.txt --freeze encoder \
                       --freeze-steps 3 --max-steps 6 --batch-tokens 384 --dropout 0.1 --beam 1 --device cpu";
        let [alone, shared] = [(); 2].map(|()| {
            let sandbox = Sandbox::new();
            sandbox.write_pairs("a", 0..60);
            sandbox.write("b.de", lines(1, 60..100));
            sandbox.write_dictionary("it-de.txt", 8);
            sandbox
        });
        let (expected, output) = (
            alone.json(&format!("{command} --threads 2")),
            ok(&shared, 2, &format!("{command} --threads 1 --json")),
        );
        for name in ["it-encoder", "de-decoder", "it-de"] {
            assert_same([&alone, &shared], name, 0.0);
        }
        let found: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!(found["dev_chrf"], expected["dev_chrf"]);
        assert_eq!(output.stderr.matches("on 2 ranks of CPU").count(), 1);
    }

    #[test]
    #[ignore = "needs Open MPI's `mpirun`"]
    fn ranks_may_outnumber_the_sentences_of_a_joint_batch() {
        let command = "pretrain it+de --objective tlm --max-steps 3 --batch-tokens 24 --device cpu --threads 1";
        let [alone, shared] = [(); 2].map(|()| Sandbox::with_task());
        alone.ok(command);
        ok(&shared, 3, command);
        assert_same([&alone, &shared], "it+de-encoder", 2e-5);
    }

    #[test]
    #[ignore = "needs Open MPI's `mpirun`"]
    fn a_killed_rank_ends_the_job_and_another_number_of_ranks_resume_it() {
        let command = "pretrain it --text data/train.it-de.it --max-steps 24 --batch-tokens 384 --dropout 0.1 \
                       --checkpoint-steps 3 --device cpu";
        let [shared, unshared] = [1, 2].map(|threads| format!("{command} --threads {threads}"));
        let [alone, stopped] = [(); 2].map(|()| Sandbox::with_task());
        alone.ok(&unshared);
        let signal_rank_1 = |signal| {
            let job = start_and_wait(&stopped, mpirun(&stopped, 2, &shared));
            let pid = stopped.read("pid.1").trim().parse().unwrap();
            kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
            let output = job.wait_with_output().unwrap();
            assert!(!output.status.success() && !stopped.has_block("it-encoder"));
            String::from_utf8(output.stderr).unwrap()
        };
        signal_rank_1(Signal::KILL);
        let (step, said) = (steps_saved(&stopped), signal_rank_1(Signal::TERM));
        assert_contains(&said, &format!("Resuming it after step {step} of 24"));
        let step = steps_saved(&stopped);
        assert_contains(&said, &format!("stopped after step {step} of 24"));
        assert_contains(&stopped.ok(&unshared).stderr, "it last ran on 2 ranks");
        assert_same([&alone, &stopped], "it-decoder", 0.0);
    }

    #[test]
    #[ignore = "needs Open MPI's `mpirun`"]
    fn an_error_on_any_rank_ends_the_job_with_its_message() {
        let sandbox = Sandbox::new();
        let fails = |command: &mut Command, message| {
            let Output { code, stderr, .. } = Output::of(command);
            assert_eq!((code, stderr.matches(message).count()), (1, 1), "{stderr}");
        };
        let missing = "pretrain it --text missing.txt --device cpu";
        fails(&mut mpirun(&sandbox, 2, missing), "error:");
        let second = [":", "-n", "1", env!("CARGO_BIN_EXE_blocks")];
        fails(
            (mpirun(&sandbox, 1, "pretrain it --device cpu").args(second))
                .args(["pretrain", "it", "--device", "cuda:99"]),
            "error: rank 1 of 2 failed",
        );
    }
}
