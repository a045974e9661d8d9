//! The format of the files in `data/`: one fact a row, columns separated by `|`, `#` comments.

/// Parses each row with `parse`.
///
/// # Panics
///
/// On a malformed row. The tables are compiled in and every one is loaded by a test, so none can ship.
#[expect(clippy::panic, reason = "a malformed embedded table is a programming error")]
pub fn rows<T, const COLUMNS: usize>(
    table: &'static str,
    parse: impl Fn([&'static str; COLUMNS]) -> Option<T>,
) -> Vec<T> {
    table
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .map(|line| {
            let cells: Vec<_> = line.split('|').map(str::trim).collect();
            cells.try_into().ok().and_then(&parse).unwrap_or_else(|| panic!("malformed table row: {line}"))
        })
        .collect()
}

/// Parses a cell that may be empty.
pub fn optional<T: std::str::FromStr>(cell: &str) -> Result<Option<T>, T::Err> {
    if cell.is_empty() { Ok(None) } else { cell.parse().map(Some) }
}
