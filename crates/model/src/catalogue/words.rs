//! A GPU's name as words, so that matching is never by substring: `L40` is not `L4`, nor `GH200` `H200`.

/// Words before the model that say whose it is.
const BRANDS: [&str; 7] = ["NVIDIA", "TESLA", "GEFORCE", "GRID", "AMD", "INSTINCT", "RADEON"];
/// Words that never tell two models apart, wherever they stand.
const FILLERS: [&str; 5] = ["BLACKWELL", "SERVER", "EDITION", "GENERATION", "SHARED"];

/// The upper-case words of `spelling` that can belong to a model's name.
pub(super) fn significant(spelling: &str) -> Vec<String> {
    let mut words: Vec<String> = (spelling.split(|c: char| !c.is_ascii_alphanumeric()))
        .map(str::to_ascii_uppercase)
        .filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str()))
        .collect();
    let is_brand = |index: usize| {
        BRANDS.contains(&words[index].as_str()) || (words[index] == "PRO" && index > 0 && words[index - 1] == "RADEON")
    };
    let brands = (0..words.len()).take_while(|index| is_brand(*index)).count();
    words.drain(..brands);
    words
}

/// Joins words so that `RTX PRO 6000` equals `RTXPRO6000`, but `A10 0` does not equal `A100`.
pub(super) fn fused(words: &[String]) -> String {
    let digit = |c: char| c.is_ascii_digit();
    words.iter().fold(String::new(), |mut fused, word| {
        if fused.ends_with(digit) && word.starts_with(digit) {
            fused.push('-');
        }
        fused + word
    })
}

/// The name of a model that the catalogue lacks, written as the catalogue writes its relatives.
pub(super) fn cleaned(words: &[String]) -> String {
    let mut name = String::new();
    for word in words {
        let series_open = ["RTX", "GTX", "RTXPRO"].iter().any(|series| name.rsplit('-').next() == Some(series));
        let continues = (series_open && (word == "PRO" || word.contains(|c: char| c.is_ascii_digit()))) || word == "TI";
        if !name.is_empty() && !continues {
            name.push('-');
        }
        match word.strip_suffix("TI") {
            Some(number) if number.is_empty() || number.ends_with(|c: char| c.is_ascii_digit()) => {
                name.extend([number, "Ti"]);
            }
            _ if word == "ADA" => name.push_str("Ada"),
            _ if word == "QUADRO" => name.push_str("Quadro"),
            _ => name.push_str(word),
        }
    }
    name
}
