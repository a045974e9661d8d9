//! From bytes to clean text.

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Decodes UTF-8 or UTF-16, and removes what editors, terminals and chat windows add.
pub(super) fn text(bytes: Vec<u8>) -> Result<String, String> {
    let mut text = match bytes[..] {
        [0x1f, 0x8b, ..] => return Err("it is compressed with gzip; unpack it first".to_owned()),
        // PowerShell's `>` writes UTF-16. Without a mark, the zero half of the first letter gives the order away.
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(&bytes, u16::from_be_bytes)?,
        // Names, labels and numbers are ASCII, so a stray byte can only be in a comment or a message.
        _ => String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    };
    // Marks also turn up in the middle, when files have been joined.
    for (stray, clean) in [("\r\n", "\n"), ("\r", "\n"), ("\u{a0}", " "), ("\u{200b}", "")] {
        if text.contains(stray) {
            text = text.replace(stray, clean);
        }
    }
    text.retain(|c| c != BYTE_ORDER_MARK);
    text.truncate(text.trim_end_matches(['\0', '\u{1a}']).len());
    if text.contains('\0') {
        return Err("it is not a text file".to_owned());
    }
    Ok(without_framing(if text.contains('\u{1b}') { without_colours(&text) } else { text }))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok();
    text.filter(|_| rest.is_empty()).ok_or_else(|| "it is neither UTF-8 nor whole UTF-16".to_owned())
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\u{1b}[");
    let first = pieces.next().unwrap_or_default();
    let after_code = |piece| str::split_once(piece, |c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest);
    std::iter::once(first).chain(pieces.map(after_code)).collect()
}

/// Blanks code fences and shell prompts. The lines stay, so that errors point at the right one.
fn without_framing(text: String) -> String {
    let is_framing = |line: &str| {
        let word = line.split(' ').next().unwrap_or_default();
        let is_prompt = ["$", "%", "❯", "PS"].contains(&word) || (word.contains('@') && word.ends_with(['$', '#']));
        line.starts_with("```") || is_prompt
    };
    if !text.lines().any(is_framing) {
        return text;
    }
    text.lines().flat_map(|line| [if is_framing(line) { "" } else { line }, "\n"]).collect()
}
