//! A task that a model learns in seconds: Italian number words into German ones, backwards.

use blocks_manifest::{Block, Manifest};

use crate::common::Sandbox;

const ITALIAN: [&str; 8] = [
    "uno", "due", "tre", "quattro", "cinque", "sei", "sette", "otto",
];
const GERMAN: [&str; 8] = [
    "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht",
];

/// For a run whose result does not matter.
pub const QUICK: &str = "--max-steps 1 --beam 1";

/// Sentence `number`, in Italian and in German. The first 4,096 all differ.
pub fn pair(number: usize) -> [String; 2] {
    let digits = [0, 3, 6, 9].map(|shift| (number * 2731) >> shift & 7);
    let mut german = digits.map(|digit| GERMAN[digit]);
    german.reverse();
    [
        digits.map(|digit| ITALIAN[digit]).join(" "),
        german.join(" "),
    ]
}

/// One side of some sentences, as a file.
pub fn lines(side: usize, numbers: impl Iterator<Item = usize>) -> String {
    numbers
        .map(|number| format!("{}\n", pair(number)[side]))
        .collect()
}

impl Sandbox {
    /// Writes `STEM.it` and `STEM.de`.
    pub fn write_pairs(&self, stem: &str, numbers: std::ops::Range<usize>) {
        self.write(&format!("{stem}.it"), lines(0, numbers.clone()));
        self.write(&format!("{stem}.de"), lines(1, numbers));
    }

    /// A workspace with the task's pairs in `data/`.
    pub fn with_task() -> Self {
        let sandbox = Self::new();
        sandbox.write_pairs("data/train.it-de", 0..600);
        sandbox.write_pairs("data/dev.it-de", 600..630);
        sandbox.write_pairs("data/test.it-de", 630..660);
        sandbox
    }

    /// A dictionary of the task's first `count` words, in MUSE's form.
    pub fn write_dictionary(&self, path: &str, count: usize) {
        let entries = ITALIAN.iter().zip(GERMAN).take(count);
        self.write(
            path,
            String::from_iter(entries.map(|(it, de)| format!("{it} {de}\n"))),
        );
    }

    /// The task, with blocks for both languages.
    pub fn with_blocks(steps: usize) -> Self {
        let sandbox = Self::with_task();
        for language in ["it", "de"] {
            sandbox.ok(&format!(
                "pretrain {language} --text data/train.it-de.{language} --max-steps {steps}"
            ));
        }
        sandbox
    }

    /// The lines of the only log of a language or a translator.
    pub fn metrics(&self, subject: &str) -> Vec<serde_json::Value> {
        let runs = std::fs::read_dir(self.path("blocks/.runs"))
            .unwrap()
            .flatten();
        let mut runs = runs.filter(|run| {
            run.file_name()
                .display()
                .to_string()
                .starts_with(&format!("{subject}."))
        });
        let (run, None) = (runs.next().unwrap(), runs.next()) else {
            panic!("{subject} has several logs")
        };
        let text = std::fs::read_to_string(run.path().join("metrics.jsonl")).unwrap();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn manifest(&self, name: &str) -> Manifest {
        Block::open(&self.path("blocks").join(name))
            .unwrap()
            .manifest
    }

    pub fn has_block(&self, name: &str) -> bool {
        self.path("blocks").join(name).exists()
    }
}
