//! The `blocks` command: arguments in, exit code out.

mod catalogue;
mod commands;
mod comparison;
mod data;
mod hub;
mod inspect;
mod interrupt;
mod lineage;
mod offer;
mod options;
mod preset;
mod ranks;
mod recipe;
mod reference;
mod resolve;
mod runs;
mod settings_file;
mod training;
mod translator;
mod ui;
mod workspace;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: blocks_kernels::ExitWhenFull = blocks_kernels::ExitWhenFull(
    "error: out of memory\nhint: free some memory, or use fewer `--threads`; a run goes on from its last checkpoint\n",
);

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

// The flags that every command takes.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Use this registry instead of the workspace's own
    #[arg(long, global = true, env = "BLOCKS_REGISTRY", value_name = "DIR")]
    registry: Option<OsString>,
}

impl Global {
    /// An empty variable counts as unset.
    pub fn registry(&self) -> Option<&Path> {
        (self.registry.as_ref())
            .filter(|dir| !dir.is_empty())
            .map(Path::new)
    }
}

#[derive(Subcommand)]
enum Command {
    /// Make a workspace, with recipes and the sample corpus
    Init(commands::init::Args),
    /// Train a language's encoder and decoder on its own text
    Pretrain(Box<commands::pretrain::Args>),
    /// Join an encoder to a decoder, and fine-tune them into a translator
    Compose(Box<commands::compose::Args>),
    /// Train a grid of translators, and compare them with a baseline
    Sweep(commands::sweep::Args),
    /// Write a page with the curves, tables and samples of a run or a sweep
    Report(commands::report::Args),
    /// Translate text, line for line
    Translate(commands::translate::Args),
    /// Translate a test set, and score the result
    Evaluate(commands::evaluate::Args),
    /// Give the BLEU and chrF of translations against references
    Score(commands::score::Args),
    /// Check a corpus, or print its pairs as they are read
    #[command(subcommand)]
    Corpus(commands::corpus::Command),
    /// Give a block a version that never changes, here or on the Hugging Face Hub too
    Publish(commands::publish::Args),
    /// Bring blocks or a transformers model from the Hub, or a folder, into the registry
    Pull(commands::pull::Args),
    /// List the blocks in the workspace and the registry, and models to pull
    List(commands::list::Args),
    /// List the directions that the blocks at hand can make, and which are trained
    Pairs(commands::pairs::Args),
    /// Describe a block
    Info(commands::info::Args),
    /// Check blocks' files against their manifests
    Verify(commands::verify::Args),
    /// Withdraw a version from everyone who has not pinned it
    Yank(commands::yank::Args),
    /// Remove the files that nothing refers to
    Gc(commands::gc::Args),
    /// Name the device, and check every kernel on it
    Doctor(commands::doctor::Args),
}

fn main() -> ExitCode {
    interrupt::prepare();
    let Cli { command, global } = Cli::parse();
    let result = match command {
        Command::Init(args) => commands::init::run(args, &global),
        Command::Pretrain(args) => ranks::run(args.device.clone(), || {
            commands::pretrain::run(*args, &global)
        }),
        Command::Compose(args) => ranks::run(args.device.clone(), || {
            commands::compose::run(*args, &global)
        }),
        Command::Sweep(args) => {
            ranks::refuse("sweep").and_then(|()| commands::sweep::run(args, &global))
        }
        Command::Report(args) => commands::report::run(args, &global),
        Command::Translate(args) => commands::translate::run(args, &global),
        Command::Evaluate(args) => commands::evaluate::run(args, &global),
        Command::Score(args) => commands::score::run(args, &global),
        Command::Corpus(command) => commands::corpus::run(command, &global),
        Command::Publish(args) => commands::publish::run(args, &global),
        Command::List(args) => commands::list::run(args, &global),
        Command::Info(args) => commands::info::run(args, &global),
        Command::Verify(args) => commands::verify::run(args, &global),
        Command::Pull(args) => commands::pull::run(args, &global),
        Command::Pairs(args) => commands::pairs::run(args, &global),
        Command::Yank(args) => commands::yank::run(args, &global),
        Command::Gc(args) => commands::gc::run(args, &global),
        Command::Doctor(args) => commands::doctor::run(args, &global),
    };
    let code = match result {
        Err(error) if !ui::is_closed_pipe(&error) => {
            ui::error(&error);
            // As a shell reports a program that the signal ended.
            interrupt::received().map_or(1, |signal| 128 + signal)
        }
        _ => 0,
    };
    ranks::leave(code);
    ExitCode::from(code)
}
