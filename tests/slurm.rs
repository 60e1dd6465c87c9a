//! `blocks sweep --slurm`, against stand-ins for Slurm's commands. The tests run the tasks.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Output, Sandbox, assert_contains};

/// Keeps each job's arguments in `bin/ID`, and its tasks in `bin/queue`. Ids start at 1.
const SBATCH: &str = r#"
[ "$1" = --version ] && exit
id=1; while [ -e $id ]; do id=$((id + 1)); done
[ -e refuse-$id ] && { echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; }
printf '%s\n' "$@" > $id
for word; do case $word in --array=0-*) last=${word#*-*-*-};; esac; done
for task in $(seq 0 ${last%%%*}); do printf '%s\n' "$word ${id}_$task PENDING" >> queue; done
echo "$id;cluster"
"#;
const GRID: &str =
    "pairs = ['it-de']\npretrain.max-steps = 1\ncompose = { max-steps = 1, beam = 1 }\n";
const SUBMIT: &str = "sweep s.toml --slurm";

impl Sandbox {
    fn with_slurm(grid: &str) -> Self {
        let mut sandbox = Self::with_task();
        sandbox.write("s.toml", grid);
        sandbox.write("bin/queue", "");
        let scontrol = "echo 'MaxArraySize            = 3'";
        for (name, body) in [
            ("sbatch", SBATCH),
            ("squeue", "cat queue"),
            ("scontrol", scontrol),
        ] {
            let path = format!("bin/{name}");
            sandbox.write(&path, format!("#!/bin/sh\ncd \"${{0%/*}}\"\n{body}"));
            fs::set_permissions(sandbox.path(&path), Permissions::from_mode(0o755)).unwrap();
        }
        sandbox.set(
            "PATH",
            format!("{}:/usr/bin:/bin", sandbox.path("bin").display()),
        );
        sandbox
    }

    /// The value of one of a job's options.
    fn option(&self, job: usize, name: &str) -> Option<String> {
        let arguments = self.read(&format!("bin/{job}"));
        (arguments.lines())
            .find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    }

    fn dequeue(&self, task: &str) {
        let queue = self.read("bin/queue");
        let others = queue
            .split_inclusive('\n')
            .filter(|it| !it.contains(&format!(" {task} ")));
        self.write("bin/queue", String::from_iter(others));
    }

    /// As a node would, with nothing of the submitter's folder or variables.
    fn run_task(&self, task: &str) -> Output {
        let (job, index) = task.split_once('_').unwrap();
        let arguments = self.read(&format!("bin/{job}"));
        let mut script = Command::new("/bin/sh");
        script
            .arg(arguments.lines().last().unwrap())
            .current_dir(self.path("bin"))
            .env_clear();
        self.dequeue(task);
        Output::of(script.envs([("SLURM_ARRAY_TASK_ID", index), ("SLURM_CPUS_ON_NODE", "1")]))
    }

    #[track_caller]
    fn finish(&self, tasks: &[&str]) {
        for output in tasks.iter().map(|task| self.run_task(task)) {
            assert_eq!(output.code, 0, "{}", output.stderr);
        }
    }
}

/// The labels of the tasks in each array.
fn arrays(run: &Value) -> Value {
    let arrays = run["submitted"].as_array().unwrap().iter();
    arrays.map(|array| array["tasks"].clone()).collect()
}

#[test]
fn cells_wait_for_their_blocks_and_nothing_is_submitted_twice() {
    let sandbox = Sandbox::with_slurm(GRID);
    let first = sandbox.json(SUBMIT);
    let cells = [
        "it-de: rnd2rnd (baseline), seed 1",
        "it-de: enc2dec, seed 1",
    ];
    assert_eq!(
        arrays(&first),
        json!([
            ["pre-training de", "pre-training it"],
            cells,
            ["the tables"]
        ])
    );
    let after = |job| sandbox.option(job, "--dependency");
    assert_eq!(after(1), None);
    assert_eq!(after(2).unwrap(), "afterok:1_0,afterok:1_1");
    assert_eq!(after(3).unwrap(), "afterany:1,afterany:2");
    assert_eq!(arrays(&sandbox.json(SUBMIT)), json!([]));

    // Another sweep shares what it can.
    sandbox.write("t.toml", format!("inits = ['enc2enc']\n{GRID}"));
    let other = sandbox.json("sweep t.toml --slurm");
    assert_eq!(
        arrays(&other),
        json!([["it-de: enc2enc, seed 1"], ["the tables"]])
    );
    assert_eq!(after(4), after(2));

    sandbox.write("s.toml", "half edited");
    sandbox.finish(&["1_0", "1_1", "2_0"]);
    sandbox.dequeue("2_1");
    let closing = sandbox.run_task("3_0");
    assert_eq!(closing.code, 1);
    assert_contains(&closing.stderr, "`it-de: enc2dec, seed 1` failed");

    sandbox.write("s.toml", GRID);
    assert_eq!(
        arrays(&sandbox.json(SUBMIT)),
        json!([[cells[1]], ["the tables"]])
    );
    assert_eq!(after(6), None);
    sandbox.finish(&["6_0", "7_0"]);
    assert_contains(&sandbox.run_task("6_0").stderr, "is done already");
    let here = sandbox.ok("sweep s.toml");
    assert_contains(&here.stderr, "2 done, 0 to run");
    assert_eq!(sandbox.read("blocks/.sweeps/s.md"), here.stdout);
    assert_eq!(sandbox.ok(SUBMIT).stdout, here.stdout);
    assert!(!sandbox.path("bin/8").exists());
}

#[test]
fn a_task_that_is_ending_is_followed_by_another_and_so_are_its_cells() {
    let sandbox = Sandbox::with_slurm(GRID);
    sandbox.ok(SUBMIT);
    sandbox.write(
        "bin/queue",
        sandbox
            .read("bin/queue")
            .replace("1_1 PENDING", "1_1 COMPLETING"),
    );
    let again = sandbox.json(SUBMIT);
    assert_eq!(again["queued"], json!({"1_0": "pre-training de"}));
    assert_eq!(arrays(&again)[0], json!(["pre-training it"]));
    assert_eq!(sandbox.option(4, "--dependency").unwrap(), "afterany:1_1");
    assert_eq!(arrays(&again)[1].as_array().unwrap().len(), 2);
    assert_eq!(
        sandbox.option(5, "--dependency").unwrap(),
        "afterok:1_0,afterok:4_0,afterany:2"
    );
}

#[test]
fn a_joint_pretraining_is_one_task_for_both_directions() {
    let grid = "pairs = ['it-de', 'de-it']\nrows = [{ il = 'none', joint = true }]
        joint = { objective = 'mlm', max-steps = 1 }\ncompose = { max-steps = 1, beam = 1 }";
    let sandbox = Sandbox::with_slurm(grid);
    sandbox.ok(SUBMIT);
    assert_eq!(sandbox.option(1, "--array").unwrap(), "0-0");
    assert_eq!(sandbox.option(2, "--dependency").unwrap(), "afterok:1_0");
    sandbox.finish(&["1_0"]);
    assert_eq!(arrays(&sandbox.json(SUBMIT)), json!([]));
    sandbox.finish(&["2_0", "2_1", "3_0"]);
    assert_eq!(sandbox.json("sweep s.toml --dry-run")["skipped"], 2);
}

#[test]
fn options_reach_sbatch_and_odd_names_stay_text() {
    let odd = "a b'\"$(touch made)`touch made`;*";
    let sandbox = Sandbox::with_slurm("");
    let row = "{ label = \"x\\ntouch made\", init = 'rnd2rnd' }";
    sandbox.write(
        &format!("{odd}.toml"),
        format!("rows = [{row}]\nseeds = [1, 2, 3, 4]\n{GRID}"),
    );
    fs::rename(sandbox.path("data"), sandbox.path(odd)).unwrap();
    let submit = |flags: &str| {
        let mut command = sandbox.command(&format!("sweep --slurm --jobs 2 {flags}"));
        command.args([&format!("{odd}.toml"), "--data", odd, "--", "--gpus=1"]);
        let output = Output::of(command.arg(format!("--comment={odd}")));
        assert_eq!(output.code, 0, "{}", output.stderr);
        output.stdout
    };
    let shown = submit("--dry-run");
    for part in [
        "# JOB1\nsbatch --parsable",
        "afterany:JOB1,afterany:JOB2",
        "#!/bin/sh",
    ] {
        assert_contains(&shown, part);
    }
    assert!(!sandbox.path("bin/1").exists() && !sandbox.path("blocks/.sweeps").exists());

    submit("");
    let ranges = [1, 2].map(|job| sandbox.option(job, "--array").unwrap());
    assert_eq!(ranges, ["0-2%2", "0-0%2"]);
    assert_eq!(sandbox.option(1, "--gpus").unwrap(), "1");
    assert_eq!(sandbox.option(1, "--comment").unwrap(), odd);
    sandbox.finish(&["2_0"]);
    assert_contains(&sandbox.run_task("3_0").stderr, "cells that failed: 3");
    assert!(!sandbox.path("made").exists() && !sandbox.path("bin/made").exists());
}

#[test]
fn a_refusal_names_its_cause_and_the_rest_can_follow() {
    let mut sandbox = Sandbox::with_slurm(GRID);
    for option in ["--array=1-2", "--dep=afterok:1", "-a1-2", "--wait"] {
        assert_contains(
            &sandbox.fail(&format!("{SUBMIT} -- {option}")),
            "cannot pass",
        );
    }
    assert_contains(&sandbox.fail("sweep s.toml -- --gpus=1"), "--slurm");
    sandbox.write("bin/refuse-2", "");
    assert_contains(&sandbox.fail(SUBMIT), "QOSMaxSubmitJobPerUserLimit\nhint:");
    fs::remove_file(sandbox.path("bin/refuse-2")).unwrap();
    assert_eq!(sandbox.json(SUBMIT)["queued"].as_object().unwrap().len(), 2);
    assert_eq!(
        sandbox.option(2, "--dependency").unwrap(),
        "afterok:1_0,afterok:1_1"
    );

    fs::remove_file(sandbox.path("bin/queue")).unwrap();
    assert_contains(&sandbox.fail(SUBMIT), "nothing was submitted");
    sandbox.set("PATH", sandbox.path("data"));
    assert_contains(&sandbox.fail(SUBMIT), "cannot find Slurm's `sbatch`");
}
