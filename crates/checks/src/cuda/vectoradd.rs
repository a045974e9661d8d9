//! What NVIDIA's vectorAdd sample prints.

use std::sync::LazyLock;

use gpugate_model::{finding::Cause, table};

static ERRORS: LazyLock<Vec<(&str, Cause)>> = LazyLock::new(|| {
    table::rows(include_str!("../../data/cuda-errors.txt"), |[text, cause]| Some((text, cause.parse().ok()?)))
});

/// What one run of vectorAdd says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run<'a> {
    /// `Test PASSED`, and no error.
    Passed,
    /// An error, with its line.
    Failed(Cause, &'a str),
    /// Neither.
    Silent,
}

/// Reads the output. In a pod's log an error can come before the banner, so order means nothing.
pub fn read(output: &str) -> Run<'_> {
    let mut lines = output.lines().map(str::trim);
    let is_error = |line: &&str| line.contains("(error code ") || line.contains("Result verification failed");
    match lines.clone().find(is_error) {
        Some(line) => Run::Failed(
            ERRORS.iter().find(|(text, _)| line.contains(text)).map_or(Cause::CudaFailed, |(_, cause)| *cause),
            line,
        ),
        None if lines.any(|line| line == "Test PASSED") => Run::Passed,
        None => Run::Silent,
    }
}
