//! Removes what editors, terminals and chat windows add to text.

use std::borrow::Cow;

/// `text` without colours and invisible characters. Byte order marks turn up in the middle, where files were joined.
pub(super) fn clean(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.is_ascii() {
        text = text.replace('\u{a0}', " ").replace(['\u{200b}', '\u{feff}'], "").into();
    }
    if !text.contains('\u{1b}') {
        return text;
    }
    // Line by line, so that an escape sequence that never ends cannot swallow the rest of the file.
    let lines: Vec<String> = text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string()).collect();
    lines.join("\n").into()
}

/// Blanks code fences, shell prompts and `//` notes above the text. The lines stay, so that errors point at the right one.
pub fn without_framing(text: String) -> String {
    let is_framing = |line: &str| line.starts_with("```") || gpugate_model::text::is_prompt(line);
    let is_note = |line: &str| line.trim_start().starts_with("//");
    let head = text.lines().take_while(|line| line.trim().is_empty() || is_note(line) || is_framing(line)).count();
    let is_dropped = |(number, line): (usize, &str)| is_framing(line) || (number < head && is_note(line));
    if !text.lines().enumerate().any(is_dropped) {
        return text;
    }
    let mut kept = String::with_capacity(text.len());
    for (number, line) in text.lines().enumerate() {
        if !is_dropped((number, line)) {
            kept.push_str(line);
        }
        kept.push('\n');
    }
    kept
}
