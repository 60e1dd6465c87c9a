//! A module a command, each with its `Args` and its `run`.

pub mod info;
pub mod init;
pub mod list;
pub mod publish;
pub mod verify;
