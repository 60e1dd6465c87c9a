//! Runs that are killed, stopped, or run out of disk or memory.
#![cfg(unix)]

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use blocks_train::Checkpoint;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Output, Sandbox, assert_contains};
use crate::task::lines;

const PRETRAIN: &str =
    "pretrain it --text data/train.it-de.it --max-steps 30 --batch-tokens 64 --checkpoint-steps 3";
const FOLDER: &str = "blocks/.checkpoints/pretrain.it";

fn start(mut command: Command) -> Child {
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    piped.spawn().unwrap()
}

/// The steps in all of a workspace's checkpoints.
pub fn steps_saved(sandbox: &Sandbox) -> u64 {
    let entries = |dir: &Path| {
        fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let files =
        entries(&sandbox.path("blocks/.checkpoints")).flat_map(|dir| Vec::from_iter(entries(&dir)));
    let whole = files.filter(|path| path.extension().is_some_and(|it| it == "safetensors"));
    whole
        .flat_map(|path| Checkpoint::open(&path))
        .map(|it| it.step())
        .sum()
}

/// Starts the command, and returns once it has saved another checkpoint or has ended.
pub fn start_and_wait(sandbox: &Sandbox, command: Command) -> Child {
    let (before, mut child) = (steps_saved(sandbox), start(command));
    while steps_saved(sandbox) == before && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(2));
    }
    child
}

fn stop(sandbox: &Sandbox, command: &str, signal: Signal) -> (Option<i32>, String) {
    let child = start_and_wait(sandbox, sandbox.command(command));
    kill_process(Pid::from_child(&child), signal).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// Runs the command under a shell's `limits`.
fn limited(sandbox: &Sandbox, limits: &str, command: &str) -> Output {
    let script = format!(r#"{limits}; exec "$0" {command}"#);
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_blocks")]);
    Output::of(
        shell
            .current_dir(sandbox.path(""))
            .env_remove("BLOCKS_REGISTRY"),
    )
}

#[test]
fn twenty_kills_in_any_stage_change_no_bit() {
    const BLOCKS: [&str; 6] = [
        "it-encoder",
        "it-decoder",
        "de-encoder",
        "de-decoder",
        "it-de",
        "it-de-rnd2rnd",
    ];
    // Five stages, a dev set that is held out, and weights that thaw.
    let command = "compose --src it --tgt de --train a.it a.de --mono de b.de --dict it-de.txt --baseline --freeze encoder \
                   --freeze-steps 7 --max-steps 18 --batch-tokens 64 --dropout 0.1 --beam 1 --threads 2 --checkpoint-steps 2";
    let [alone, killed] = [(); 2].map(|()| {
        let sandbox = Sandbox::new();
        sandbox.write_pairs("a", 0..40);
        sandbox.write("b.de", lines(1, 40..80));
        sandbox.write_dictionary("it-de.txt", 8);
        sandbox
    });
    let started = Instant::now();
    alone.ok(command);
    let (a_step, mut random) = (started.elapsed() / 90, ChaCha8Rng::seed_from_u64(1));
    let mut kills = 0;
    loop {
        let mut child = if kills % 5 == 0 {
            start(killed.command(command))
        } else {
            start_and_wait(&killed, killed.command(command))
        };
        thread::sleep(
            a_step.mul_f64(random.random_range(0.0..if kills < 20 { 2.0 } else { 12.0 })),
        );
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            matches!(output.status.code(), None | Some(0)),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        if killed.has_block(BLOCKS[5]) && steps_saved(&killed) == 0 {
            break;
        }
        kills += 1;
    }
    assert!(kills >= 20, "{kills}");
    for name in BLOCKS {
        killed.ok(&format!("verify {name}"));
        assert_eq!(
            killed.manifest(name).digest(),
            alone.manifest(name).digest(),
            "{name}"
        );
    }
}

#[test]
fn a_signal_saves_and_the_same_command_goes_on() {
    let [alone, stopped] = [(); 2].map(|()| Sandbox::with_task());
    alone.ok(PRETRAIN);
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (found, said) = stop(&stopped, PRETRAIN, signal);
        assert_eq!(found, Some(code), "{said}");
        assert_contains(
            &said,
            &format!(
                "stopped after step {} of 30, which is saved in {FOLDER}",
                steps_saved(&stopped)
            ),
        );
    }
    stop(&stopped, PRETRAIN, Signal::KILL);
    assert_contains(&stopped.ok("gc").stderr, "can be resumed");
    assert_contains(&stopped.ok(PRETRAIN).stderr, "Resuming it after step");
    assert_eq!(
        stopped.manifest("it-decoder").digest(),
        alone.manifest("it-decoder").digest()
    );
    let losses = |sandbox: &Sandbox| {
        Vec::from_iter(
            sandbox
                .metrics("it")
                .iter()
                .map(|point| point["loss"].clone()),
        )
    };
    assert_eq!(losses(&stopped), losses(&alone));
    assert!(!stopped.path(FOLDER).exists());
    assert_contains(&stopped.fail(PRETRAIN), "--force");
}

#[test]
fn other_settings_or_text_neither_resume_nor_replace_a_run() {
    let sandbox = Sandbox::with_task();
    let mut child = start_and_wait(&sandbox, sandbox.command(PRETRAIN));
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    assert_contains(
        &sandbox.fail(&format!("{PRETRAIN} --force --seed 2")),
        "another run is training",
    );
    child.kill().and_then(|()| child.wait()).unwrap();

    let steps = steps_saved(&sandbox);
    assert_contains(
        &sandbox.fail(&format!("{PRETRAIN} --seed 2")),
        "`--seed` was 1, and is 2",
    );
    assert_contains(
        &sandbox.fail("pretrain it --data data/sample --force"),
        "remove that folder",
    );
    sandbox.write("data/train.it-de.it", lines(0, 1..600));
    assert_contains(&sandbox.fail(PRETRAIN), "the training data changed");
    assert_eq!(steps_saved(&sandbox), steps);
    let anew = sandbox.ok(&format!("{PRETRAIN} --force")).stderr;
    assert!(
        anew.contains("starts anew") && !anew.contains("Resuming"),
        "{anew}"
    );
}

#[test]
fn blocks_that_a_stopped_compose_made_are_checked_with_it_and_kept_if_they_fit() {
    let sandbox = Sandbox::with_task();
    sandbox.ok("pretrain de --text data/train.it-de.de --max-steps 0");
    sandbox.write("it.txt", lines(0, 700..800));
    let command = "compose --src it --tgt de --mono it it.txt --max-steps 12 --batch-tokens 64 --checkpoint-steps 3 --beam 1";
    while steps_saved(&sandbox) <= 12 {
        stop(&sandbox, command, Signal::TERM);
    }
    sandbox.write("it.txt", lines(0, 700..801));
    assert_contains(&sandbox.fail(command), "the training data changed");
    sandbox.write("it.txt", lines(0, 700..800));
    let said = sandbox.ok(&format!("{command} --il none --force")).stderr;
    assert!(
        said.contains("Resuming it after step 12 of 12") && !said.contains("Resuming it-de"),
        "{said}"
    );
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint_and_a_damaged_one_is_refused() {
    let sandbox = Sandbox::with_task();
    stop(&sandbox, PRETRAIN, Signal::TERM);
    let (path, steps) = (
        sandbox.path(FOLDER).join("pretraining.it.safetensors"),
        steps_saved(&sandbox),
    );
    let mut saved = fs::read(&path).unwrap();
    // A limit on file size makes a write fail halfway, as a full disk does.
    let full = limited(&sandbox, "ulimit -f 1000", PRETRAIN).stderr;
    assert_contains(&full, "cannot write the checkpoint");
    assert_contains(&full, &format!("the checkpoint of step {steps} is intact"));
    assert!(
        fs::read(&path).unwrap() == saved
            && fs::read_dir(sandbox.path(FOLDER)).unwrap().count() == 1
    );

    saved[1 << 20] ^= 1;
    fs::write(&path, saved).unwrap();
    assert_contains(&sandbox.fail(PRETRAIN), "it is damaged");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_limits_the_model_and_not_the_batch() {
    let (sandbox, limit) = (Sandbox::with_task(), "ulimit -d 250000");
    let command = "pretrain it --text data/train.it-de.it --max-steps 1 --threads 1";
    let too_large = limited(&sandbox, limit, &format!("{command} --size base"));
    assert_eq!(too_large.code, 1, "{}", too_large.stderr);
    assert_contains(&too_large.stderr, "out of memory");
    let accumulated = limited(&sandbox, limit, &format!("{command} --batch-tokens 12000"));
    assert_eq!(accumulated.code, 0, "{}", accumulated.stderr);
}

#[test]
fn a_stopped_sweep_stops_its_run_and_goes_on_with_it() {
    let sandbox = Sandbox::with_task();
    let sweep = "pairs = [\"it-de\"]\nrows = [{ init = \"rnd2rnd\" }]\n[compose]\nmax-steps = 30\nbatch-tokens = 64\ncheckpoint-steps = 3\nbeam = 1";
    sandbox.write("one.toml", sweep);
    let (code, said) = stop(&sandbox, "sweep one.toml", Signal::TERM);
    assert_eq!(code, Some(143), "{said}");
    assert!((3..30).contains(&steps_saved(&sandbox)));
    sandbox.ok("sweep one.toml");
    assert_eq!(
        fs::read_dir(sandbox.path("blocks/.runs")).unwrap().count(),
        1
    );
}
