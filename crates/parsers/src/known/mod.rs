//! Errors that one line is enough to tell. They are rows of data, in `data/errors/`.
//!
//! Where several rows match a line, noise wins; then the more telling role; then the earlier file, and the earlier row.

mod cuda_catalogue;
mod pattern;
mod row;
mod sightings;

use std::sync::LazyLock;

use self::pattern::Index;
pub use self::row::{KnownError, Source};
pub(crate) use self::sightings::Sightings;

/// The file of this name in `data/errors/`, as the JSON that the build script has made of it.
macro_rules! rows {
    ($name:literal) => {
        include_str!(concat!(env!("OUT_DIR"), "/", $name, ".json"))
    };
}

const ROWS: [(Source, &str); 5] = [
    (Source::Nccl, rows!("nccl")),
    (Source::Cuda, rows!("frameworks")),
    (Source::Stack, rows!("stack")),
    (Source::Kernel, rows!("kernel")),
    (Source::Cuda, rows!("cuda")),
];
const NOISE: [&str; 2] = [rows!("noise-programs"), rows!("noise-system")];

/// What a line is known as.
#[derive(Clone, Copy, Debug)]
pub enum Known {
    /// It looks like an error, and is harmless.
    Noise,
    /// It is an error.
    Error(Match),
}

/// A row, and the pattern by which a line matched it.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub error: &'static KnownError,
    pub pattern: &'static str,
}

#[expect(clippy::panic, reason = "the files are compiled in, and every test that reads an error loads them")]
fn load<T: serde::de::DeserializeOwned>(json: &str) -> Vec<T> {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("malformed rows of errors: {error}"))
}

static ERRORS: LazyLock<Vec<KnownError>> = LazyLock::new(|| {
    let of_file = |(source, json): (Source, &str)| load(json).into_iter().map(move |row| KnownError { source, ..row });
    let mut errors: Vec<KnownError> = ROWS.into_iter().flat_map(of_file).collect();
    cuda_catalogue::add_patterns(&mut errors);
    errors.sort_by_key(|error| error.role);
    errors
});

static NOISE_PATTERNS: LazyLock<Vec<String>> = LazyLock::new(|| NOISE.into_iter().flat_map(load).collect());

static INDEX: LazyLock<Index<Known>> = LazyLock::new(|| Index::new(patterns()));

/// Every pattern with its meaning, in the order of precedence.
pub fn patterns() -> impl Iterator<Item = (&'static str, Known)> {
    let noise = NOISE_PATTERNS.iter().map(|pattern| (pattern.as_str(), Known::Noise));
    let of_row = |error: &'static KnownError| {
        error.patterns.iter().map(move |pattern| (pattern.as_str(), Known::Error(Match { error, pattern })))
    };
    noise.chain(ERRORS.iter().flat_map(of_row))
}

/// What `line` is known as.
pub fn find(line: &str) -> Option<Known> {
    INDEX.find(line)
}

/// The error that `line` is known as.
pub fn error_in(line: &str) -> Option<Match> {
    match find(line)? {
        Known::Error(found) => Some(found),
        Known::Noise => None,
    }
}
