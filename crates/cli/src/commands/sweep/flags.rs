//! A command's flags, as a sweep file writes them: `max-steps = 800` is `--max-steps 800`.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::options::{DeviceArgs, TrainArgs};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flags(BTreeMap<String, Value>);

impl<'de> Deserialize<'de> for Flags {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let keys = toml::Table::deserialize(from)?.into_iter();
        Ok(Self(
            keys.map(|(key, value)| (key.replace('_', "-"), value))
                .collect(),
        ))
    }
}

pub fn as_typed(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Flags {
    pub fn get(&self, flag: &str) -> Option<String> {
        self.0.get(flag).map(as_typed)
    }

    /// Every value of a flag, however its lists are nested.
    pub fn values(&self, flag: &str) -> Vec<String> {
        fn flatten(value: &Value) -> Vec<String> {
            match value {
                Value::Array(values) => values.iter().flat_map(flatten).collect(),
                value => vec![as_typed(value)],
            }
        }
        self.0.get(flag).map(flatten).unwrap_or_default()
    }

    /// Gives a flag once for each value.
    pub fn with_each(self, flag: &str, values: Vec<String>) -> Self {
        self.with(flag, Vec::from_iter(values.into_iter().map(|it| vec![it])))
    }

    pub fn value(&self, flag: &str) -> Option<&Value> {
        self.0.get(flag)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter()
    }

    pub fn with(mut self, flag: &str, value: impl Into<Value>) -> Self {
        self.0.insert(flag.to_owned(), value.into());
        self
    }

    pub fn without(mut self, flags: &[&str]) -> Self {
        self.0.retain(|flag, _| !flags.contains(&flag.as_str()));
        self
    }

    /// `over` outranks these. A budget of its own replaces theirs, whatever the units.
    pub fn under(self, over: &Self) -> Self {
        const BUDGETS: [&str; 3] = ["max-steps", "max-epochs", "max-time"];
        let has_budget = BUDGETS.iter().any(|flag| over.0.contains_key(*flag));
        self.without(if has_budget { &BUDGETS } else { &[] })
            .with_all(over)
    }

    pub fn with_all(mut self, others: &Self) -> Self {
        self.0.extend(others.0.clone());
        self
    }

    /// A list is one flag's several values, and a list of lists repeats the flag.
    pub fn arguments(&self) -> Vec<String> {
        fn add(arguments: &mut Vec<String>, flag: &str, value: &Value) {
            match value {
                Value::Boolean(is_set) => arguments.extend(is_set.then(|| format!("--{flag}"))),
                Value::Array(lists) if lists.iter().all(Value::is_array) => {
                    lists.iter().for_each(|list| add(arguments, flag, list));
                }
                Value::Array(values) => {
                    arguments.push(format!("--{flag}"));
                    arguments.extend(values.iter().map(as_typed));
                }
                value => arguments.push(format!("--{flag}={}", as_typed(value))),
            }
        }
        let mut arguments = Vec::new();
        (self.0.iter()).for_each(|(flag, value)| add(&mut arguments, flag, value));
        arguments
    }

    /// As the command itself would read them, after its `positionals`.
    pub fn parse<T: Args + FromArgMatches>(&self, positionals: &[&str]) -> Result<T> {
        let command = Command::new("blocks")
            .no_binary_name(true)
            .disable_help_flag(true);
        let arguments = positionals
            .iter()
            .map(|&it| it.to_owned())
            .chain(self.arguments());
        let matches = T::augment_args(command).try_get_matches_from(arguments);
        matches
            .and_then(|it| T::from_arg_matches(&it))
            .map_err(|error| {
                let text = error.to_string();
                let cause = text.split("\nUsage:").next().unwrap_or_default();
                anyhow!(
                    "{}",
                    cause
                        .trim_start_matches("error: ")
                        .replace("  tip:", "hint:")
                )
            })
    }
}

/// The training and device flags that were given to `sweep`, to pass on to every run.
#[derive(Debug)]
pub struct Overrides(pub Flags);

impl Args for Overrides {
    fn augment_args(command: Command) -> Command {
        let command = DeviceArgs::augment_args(TrainArgs::augment_args(command));
        command.mut_arg("force", |force| force.help("Run finished cells again"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Overrides {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Flags::default();
        for arg in Self::augment_args(Command::new("sweep")).get_arguments() {
            let id = arg.get_id().as_str();
            if let Some(flag) = arg.get_long()
                && matches.value_source(id) == Some(ValueSource::CommandLine)
                && let Some(value) = matches.get_raw(id).and_then(Iterator::last)
            {
                flags = flags.with(flag, value.to_string_lossy().as_ref());
            }
        }
        Ok(Self(flags))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
