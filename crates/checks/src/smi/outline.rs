//! Reads indented `key : value` text. `Pending`, `State` and `Status` each occur under several headings.

/// One line, with the headings that it is indented under.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry<'a> {
    /// The headings, outermost first, then the line's own key.
    pub(super) path: Vec<&'a str>,
    /// Empty for a heading.
    pub(super) value: &'a str,
}

/// Far deeper than nvidia-smi goes. It keeps the work linear on any input.
const DEEPEST: usize = 12;

pub(super) fn entries(text: &str) -> impl Iterator<Item = Entry<'_>> {
    let mut open: Vec<(usize, &str)> = Vec::new();
    text.lines().filter(|line| !line.trim().is_empty()).map(move |line| {
        let indent = line.len() - line.trim_start().len();
        // The colon's column moves between drivers, and both keys and values can contain one.
        let (key, value) = line.split_once(" : ").unwrap_or((line.trim_end().trim_end_matches(" :"), ""));
        open.retain(|(outer, _)| *outer < indent);
        open.truncate(DEEPEST);
        open.push((indent, key.trim()));
        Entry { path: open.iter().map(|(_, key)| *key).collect(), value: value.trim() }
    })
}
