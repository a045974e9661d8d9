//! Finds which of thousands of patterns a line matches, at the cost of one look-up for each of its words.
//!
//! A pattern is literal text in any case, in which ` * ` stands for any text. Its fragments match whole words, so a line
//! can match only if it has every word of the pattern. Each pattern is filed under its rarest word, and a line is
//! searched for it only if the line seems to have its other words too.

use std::{cell::LazyCell, collections::HashMap};

use foldhash::fast::FixedState;

const WILDCARD: &str = " * ";

pub(super) struct Index<T> {
    /// The earliest that matches wins.
    patterns: Vec<Pattern<T>>,
    /// The places in `patterns`, by the key of a word.
    by_word: HashMap<u64, Vec<usize>, FixedState>,
}

struct Pattern<T> {
    /// In lower case.
    fragments: Vec<String>,
    word_set: WordSet,
    meaning: T,
}

/// A Bloom filter of the keys of words: it may seem to have a word that it lacks, but never the reverse.
#[derive(Clone, Copy, Default)]
struct WordSet(u128);

impl WordSet {
    fn add(&mut self, key: u64) {
        self.0 |= 1 << (key % u64::from(u128::BITS));
    }

    fn may_contain(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn words(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().split(|byte| !is_in_word(*byte)).filter(|word| !word.is_empty())
}

/// A hash of `word` that ignores its case. Words with the same key are told apart by the full comparison.
fn key(word: &[u8]) -> u64 {
    const CASE_BIT: u8 = b'a' ^ b'A';
    word.iter().fold(0, |key, byte| key.wrapping_mul(31).wrapping_add((byte | CASE_BIT).into()))
}

/// Where the first `fragment` in `line` from `from` on ends, if it cuts no word in two.
fn end_of(fragment: &str, line: &str, mut from: usize) -> Option<usize> {
    let bytes = line.as_bytes();
    let is_within_word = |at: usize| at > 0 && at < bytes.len() && is_in_word(bytes[at - 1]) && is_in_word(bytes[at]);
    loop {
        let start = from + line.get(from..)?.find(fragment)?;
        if !is_within_word(start) && !is_within_word(start + fragment.len()) {
            return Some(start + fragment.len());
        }
        from = start + fragment.chars().next()?.len_utf8();
    }
}

impl<T> Pattern<T> {
    fn new(text: &str, meaning: T) -> Self {
        let mut word_set = WordSet::default();
        words(text).for_each(|word| word_set.add(key(word)));
        Self { fragments: text.split(WILDCARD).map(str::to_ascii_lowercase).collect(), word_set, meaning }
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.fragments.iter().flat_map(|fragment| words(fragment))
    }

    fn matches(&self, lower_case_line: &str) -> bool {
        self.fragments.iter().try_fold(0, |from, fragment| end_of(fragment, lower_case_line, from)).is_some()
    }
}

impl<T: Copy> Index<T> {
    pub(super) fn new<'a>(patterns: impl Iterator<Item = (&'a str, T)>) -> Self {
        let patterns: Vec<Pattern<T>> = patterns.map(|(text, meaning)| Pattern::new(text, meaning)).collect();
        let mut uses = HashMap::<&[u8], usize, FixedState>::default();
        for word in patterns.iter().flat_map(Pattern::words) {
            *uses.entry(word).or_default() += 1;
        }
        let mut by_word = HashMap::<u64, Vec<usize>, FixedState>::default();
        for (place, pattern) in patterns.iter().enumerate() {
            // Short words and numbers are common in logs, however few patterns have them.
            let commonness = |word: &&[u8]| (word.len() < 5, uses[word], std::cmp::Reverse(word.len()));
            if let Some(rarest) = pattern.words().min_by_key(commonness) {
                by_word.entry(key(rarest)).or_default().push(place);
            }
        }
        Self { patterns, by_word }
    }

    pub(super) fn find(&self, line: &str) -> Option<T> {
        let (mut line_words, mut filed) = (WordSet::default(), Vec::new());
        for word in words(line) {
            let key = key(word);
            line_words.add(key);
            filed.extend(self.by_word.get(&key));
        }
        // A long line that repeats one word must not be searched once for each repetition.
        filed.sort_unstable_by_key(|places| places.first());
        filed.dedup_by_key(|places| places.first());
        let lower_case = LazyCell::new(|| line.to_ascii_lowercase());
        let matches = |place: &&usize| {
            let pattern = &self.patterns[**place];
            line_words.may_contain(pattern.word_set) && pattern.matches(&lower_case)
        };
        let earliest = filed.iter().filter_map(|places| places.iter().find(matches)).min()?;
        Some(self.patterns[*earliest].meaning)
    }
}
