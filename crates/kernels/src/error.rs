pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{operation}: expected {expected}, found {found}")]
    Mismatch {
        operation: &'static str,
        expected: String,
        found: String,
    },
    #[error(
        "{device} is out of memory: there is no room for {megabytes} MB more\nhint: free some memory, or choose a smaller `--size`, fewer `--threads` or `--freeze`"
    )]
    OutOfMemory { device: String, megabytes: usize },
    #[error(
        "this build of blocks has no CUDA support\nhint: build it with `--features cuda`, or pass `--device cpu`"
    )]
    BuiltWithoutCuda,
    /// The machine has no driver or no GPU, as opposed to one that fails.
    #[error("no CUDA GPU was found: {0}\nhint: check `nvidia-smi`, or pass `--device cpu`")]
    NoGpu(String),
    #[error("CUDA failed in {operation}: {cause}")]
    Cuda {
        operation: &'static str,
        cause: String,
    },
    #[error("the reference computation failed")]
    Reference(#[source] Box<candle_core::Error>),
}

impl From<candle_core::Error> for Error {
    fn from(cause: candle_core::Error) -> Self {
        Self::Reference(Box::new(cause))
    }
}

/// Fails `operation` unless `found` is `expected`.
pub(crate) fn expect_equal<T: PartialEq + std::fmt::Debug>(
    operation: &'static str,
    what: &str,
    expected: T,
    found: T,
) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(Error::Mismatch {
        operation,
        expected: format!("{what} to be {expected:?}"),
        found: format!("{found:?}"),
    })
}

/// Fails `operation` if `found` is over `limit`.
pub(crate) fn expect_at_most(
    operation: &'static str,
    what: &str,
    limit: usize,
    found: usize,
) -> Result<()> {
    if found <= limit {
        return Ok(());
    }
    Err(Error::Mismatch {
        operation,
        expected: format!("{what} to be at most {limit}"),
        found: found.to_string(),
    })
}
