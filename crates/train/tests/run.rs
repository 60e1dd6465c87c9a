use std::rc::Rc;
use std::time::{Duration, Instant};

use blocks_kernels::{Device, DeviceChoice};
use blocks_manifest::{Intermediate, Side, Size, WeightsFile};
use blocks_model::{Blueprint, DropoutRates, Example, Transformer};
use blocks_text::{Batch, Dataset, LearnedKind, Tokenizer};
use blocks_train::{
    Budget, Checkpoint, Criterion, Dev, Error, Link, Observer, OptimizerKind, Outcome, Progress,
    Ranks, Run, Saving, Settings, Validation,
};

struct Log(Vec<(u64, Validation)>);

impl Observer for Log {
    fn stepped(&mut self, progress: &Progress) {
        self.0
            .extend(progress.validation.map(|found| (progress.step, found)));
    }
}

/// A run whose dev pairs contradict its training pairs, so that it soon gets worse on them.
struct Overfitting {
    model: Transformer,
    data: Dataset,
    dev: Dev,
    ranks: Ranks,
    log: Log,
    /// Whether it is stopped and resumed after every step.
    stops: bool,
    weight_decay: f32,
    dir: tempfile::TempDir,
}

impl Overfitting {
    fn new(by_chrf: bool) -> Self {
        let tokenizer = Tokenizer::learn(LearnedKind::Bpe, 260, "en", &["a b"]).unwrap();
        let side = |architecture| Side {
            language: "en".into(),
            pair: None,
            vocabulary: tokenizer.vocabulary("tokenizer.json"),
            architecture,
        };
        let blueprint = Blueprint {
            encoder: side(Size::Tiny.encoder()),
            intermediate: Intermediate::None,
            decoder: side(Size::Tiny.decoder()),
        };
        let pairs = |pairs: &[(&str, &str)]| -> Batch {
            pairs
                .iter()
                .map(|(source, target)| (tokenizer.encode(source), tokenizer.encode(target)))
                .collect()
        };
        Self {
            model: Transformer::random(&Device::cpu(), blueprint, 1).unwrap(),
            data: Dataset::new(pairs(&[("a", "abc"), ("b", "cde"), ("c", "efa")])),
            dev: Dev {
                pairs: pairs(&[("a", "cde")]),
                scored_with: Some((tokenizer.clone(), Default::default())),
                criterion: if by_chrf {
                    Criterion::Chrf
                } else {
                    Criterion::Loss
                },
            },
            ranks: Ranks::default(),
            log: Log(Vec::new()),
            stops: false,
            weight_decay: 0.0,
            dir: tempfile::tempdir().unwrap(),
        }
    }

    fn train(
        &mut self,
        steps: u64,
        deadline: Option<Instant>,
        learning_rate: f32,
    ) -> Result<Outcome, Error> {
        let stops = self.stops;
        let run = Run {
            data: &self.data,
            dev: &self.dev,
            settings: &Settings {
                optimizer: OptimizerKind::Adam,
                learning_rate,
                warmup_steps: None,
                constant_rate: false,
                clips_gradient: true,
                frozen: Default::default(),
                weight_decay: self.weight_decay,
                dropout: DropoutRates::default(),
                label_smoothing: 0.0,
                batch_tokens: 30,
                batch_sentences: None,
                seed: 1,
                patience: 2,
            },
            ranks: &self.ranks,
            budget: Budget { steps, deadline },
            step_time: Duration::from_millis(1),
            saving: Saving {
                path: &self.dir.path().join("checkpoint"),
                note: Default::default(),
                every: None,
                is_to_stop: &|| stops,
            },
        };
        let mut resumed = None;
        loop {
            match run.train(&mut self.model, resumed, &mut self.log) {
                Err(Error::Stopped { .. }) => resumed = Some(Checkpoint::open(run.saving.path)?),
                outcome => return outcome,
            }
            self.model = Transformer::zeros(&Device::cpu(), self.model.blueprint().clone())?;
        }
    }
}

#[test]
fn a_run_that_stops_improving_ends_early_with_its_best_weights() {
    for by_chrf in [false, true] {
        let mut run = Overfitting::new(by_chrf);
        let outcome = run.train(200, None, 1e-3).unwrap();
        assert!(outcome.stopped_early && outcome.steps < 200, "{outcome:?}");
        let rank = |(_, found): &&(u64, Validation)| (found.chrf.filter(|_| by_chrf), -found.loss);
        let best = run
            .log
            .0
            .iter()
            .max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap());
        assert_eq!(best, Some(&(outcome.best_step, outcome.best)));
        assert!(outcome.best_step < outcome.steps);
        assert_eq!(
            run.model
                .loss(&[Example::new(
                    run.dev.pairs.sources.get(0),
                    run.dev.pairs.targets.get(0)
                )])
                .unwrap()
                .mean(),
            outcome.best.loss
        );
    }
}

#[test]
fn a_resumed_run_remembers_its_best_weights_and_its_patience() {
    let [alone, stopped] = [false, true].map(|stops| {
        let mut run = Overfitting {
            stops,
            ..Overfitting::new(false)
        };
        let outcome = run.train(60, None, 1e-2).unwrap();
        assert!(
            outcome.stopped_early && outcome.best_step < outcome.steps,
            "{outcome:?}"
        );
        let weights = run
            .model
            .device()
            .read(run.model.parameters.flat())
            .unwrap();
        (outcome.steps, outcome.tokens_seen, run.log.0, weights)
    });
    assert!(alone == stopped);
}

#[test]
fn a_deadline_that_has_passed_leaves_no_steps() {
    let outcome = Overfitting::new(false)
        .train(u64::MAX, Some(Instant::now()), 1e-3)
        .unwrap();
    assert!(outcome.steps == 0 && outcome.best.loss > 4.0, "{outcome:?}");
}

#[test]
fn a_loss_that_is_not_finite_is_an_error_that_leaves_finite_weights_saved() {
    // The first grows the weights step by step, and the second overflows them at once.
    for weight_decay in [1e5, f32::MAX] {
        let mut run = Overfitting {
            stops: true,
            weight_decay,
            ..Overfitting::new(false)
        };
        let Err(Error::Diverged { step }) = run.train(100, None, 100.0) else {
            panic!("it did not diverge")
        };
        let path = run.dir.path().join("checkpoint");
        assert_eq!(
            Checkpoint::open(&path).map_or(0, |saved| saved.step()),
            step - 1
        );
        if path.exists() {
            WeightsFile::open(&path).unwrap().check_finite().unwrap();
        }
    }
}

/// The only rank of its job.
struct Only;

impl Link for Only {
    fn rank(&self) -> usize {
        0
    }

    fn ranks(&self) -> usize {
        1
    }

    fn send(&self, _: usize, _: &[u8]) {
        panic!("there is no other rank")
    }

    fn receive(&self, _: usize) -> Vec<u8> {
        panic!("there is no other rank")
    }

    fn broadcast(&self, _: &mut [f32]) {}

    fn sum(&self, _: &[f32], _: &mut [f32]) {
        panic!("a GPU's gradients go through NCCL")
    }
}

#[test]
#[ignore = "needs `--features cuda`, and a GPU or the emulator"]
fn nccl_with_one_rank_leaves_a_run_as_it_was() {
    let device = Device::open(DeviceChoice::Cuda(0)).unwrap();
    let [alone, led] = [Ranks::default(), Ranks::leading(Rc::new(Only))].map(|ranks| {
        let mut run = Overfitting::new(false);
        run.model = Transformer::random(&device, run.model.blueprint().clone(), 1).unwrap();
        (run.ranks, run.dev.scored_with) = (ranks, None);
        run.train(3, None, 1e-3).unwrap().best.loss
    });
    assert!((led / alone - 1.0).abs() < 1e-3, "{led} against {alone}");
}
