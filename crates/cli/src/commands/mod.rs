//! A module a command, each with its `Args` and its `run`.

pub mod compose;
pub mod corpus;
pub mod doctor;
pub mod evaluate;
pub mod gc;
pub mod info;
pub mod init;
pub mod list;
pub mod pairs;
pub mod pretrain;
pub mod publish;
pub mod pull;
pub mod report;
pub mod score;
pub mod sweep;
pub mod translate;
pub mod verify;
pub mod yank;
