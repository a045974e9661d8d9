//! Labels and annotations.

use std::{
    cell::RefCell,
    fmt::{self, Write as _},
};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, MapAccess, Visitor},
};

use super::{Shared, shared::MAX_BYTES};

/// A key and its value, end to end.
#[derive(PartialEq, Eq, Hash)]
struct Entry {
    text: Box<str>,
    key_length: usize,
}

impl Entry {
    fn pair(&self) -> (&str, &str) {
        self.text.split_at(self.key_length)
    }

    fn key(&self) -> &[u8] {
        &self.text.as_bytes()[..self.key_length]
    }

    fn is(&self, text: &str, key_length: usize) -> bool {
        self.key_length == key_length && *self.text == *text
    }

    fn shared(text: &str, key_length: usize) -> Shared<Self> {
        Shared::from_source(
            (text, key_length),
            |known: &Self, &(text, key_length)| known.is(text, key_length),
            |(text, key_length)| Self { text: text.into(), key_length },
        )
    }

    /// The same for the entry at `place` in a map that is being read. Nodes are alike, so it is usually the one that
    /// was last read there, which spares hashing it.
    fn read_at(place: usize, text: &str, key_length: usize) -> Shared<Self> {
        thread_local!(static LAST_READ: RefCell<[Option<Shared<Entry>>; 256]> = const { RefCell::new([const { None }; _]) });
        LAST_READ.with_borrow_mut(|last_read| match last_read.get_mut(place) {
            Some(Some(last)) if last.is(text, key_length) => last.clone(),
            Some(last) if text.len() <= MAX_BYTES => last.insert(Self::shared(text, key_length)).clone(),
            _ => Self::shared(text, key_length),
        })
    }
}

/// Labels or annotations.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels(Vec<Shared<Entry>>);

impl Labels {
    /// Where `key` is, or else where it belongs.
    fn place(&self, key: &str) -> Result<usize, usize> {
        let key = key.as_bytes();
        // The first byte usually decides, and spares a call.
        self.0.binary_search_by(|entry| entry.key().first().cmp(&key.first()).then_with(|| entry.key().cmp(key)))
    }

    /// The value of `key`, even an empty one.
    pub fn get(&self, key: &str) -> Option<&str> {
        Some(self.0[self.place(key).ok()?].pair().1)
    }

    /// The value of `key`, unless it is empty: some providers put empty GPU labels on CPU nodes.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).filter(|value| !value.is_empty())
    }

    /// The value of `key` as a positive number. Zero is how GPU labels say "unknown".
    pub fn count(&self, key: &str) -> Option<u32> {
        self.get(key)?.parse().ok().filter(|count| *count > 0)
    }

    /// Whether `key` is `true`.
    pub fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    /// Whether `key` is present.
    pub fn has(&self, key: &str) -> bool {
        self.place(key).is_ok()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keys and values, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|entry| entry.pair())
    }

    /// The entries whose key starts with `prefix`, with the prefix removed.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let (Ok(first) | Err(first)) = self.place(prefix);
        let rest = self.0[first..].iter().map(|entry| entry.pair());
        rest.map_while(move |(key, value)| Some((key.strip_prefix(prefix)?, value)))
    }

    /// Adds or replaces `key`.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        let key = key.into();
        let place = self.place(&key);
        let key_length = key.len();
        let entry = Entry::shared(&(key + &value.into()), key_length);
        match place {
            Ok(place) => self.0[place] = entry,
            Err(place) => self.0.insert(place, entry),
        }
    }

    /// Removes `key`, if present.
    pub fn remove(&mut self, key: &str) {
        if let Ok(place) = self.place(key) {
            self.0.remove(place);
        }
    }

    /// Sets `key` to `value`, or removes it if there is none.
    pub fn set_or_remove(&mut self, key: &str, value: Option<impl ToString>) {
        match value {
            Some(value) => self.set(key, value.to_string()),
            None => self.remove(key),
        }
    }

    /// Keeps the entries for which `keep(key, value)` holds.
    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        self.0.retain(|entry| keep(entry.pair().0, entry.pair().1));
        self.0.shrink_to_fit();
    }

    /// Each key that differs in `wanted`, in order, with its value there.
    pub fn changes_to<'a>(&'a self, wanted: &'a Self) -> Vec<(&'a str, Option<&'a str>)> {
        let mut changes = Vec::new();
        let mut current = self.0.iter().peekable();
        for entry in &wanted.0 {
            if current.next_if_eq(&entry).is_some() {
                continue;
            }
            while let Some(removed) = current.next_if(|old| old.key() < entry.key()) {
                changes.push((removed.pair().0, None));
            }
            if current.next_if(|old| old.key() == entry.key()) != Some(entry) {
                changes.push((entry.pair().0, Some(entry.pair().1)));
            }
        }
        changes.extend(current.map(|removed| (removed.pair().0, None)));
        changes
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Labels {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        // Room for a GPU node's. Growing by steps costs more than giving back what is left over.
        let mut text = String::with_capacity(MAX_BYTES);
        self.0.reserve(128);
        while let Some(key_length) = map.next_key_seed(Append(&mut text))? {
            map.next_value_seed(Append(&mut text))?;
            self.0.push(Entry::read_at(self.0.len(), &text, key_length));
            text.clear();
        }
        // The API server sends them in order.
        if !self.0.is_sorted_by(|left, right| left.key() < right.key()) {
            // Of two with one key, the later counts.
            self.0.reverse();
            self.0.sort_by(|left, right| left.key().cmp(right.key()));
            self.0.dedup_by(|later, first| later.key() == first.key());
        }
        self.0.shrink_to_fit();
        Ok(self)
    }
}

/// Adds a key or a value to some text, and gives the new length. Hand-written YAML leaves `true` and `8` unquoted.
struct Append<'a>(&'a mut String);

impl Append<'_> {
    fn add<E: de::Error>(self, value: impl fmt::Display) -> Result<usize, E> {
        write!(self.0, "{value}").map(|()| self.0.len()).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "text as the value of {:?}", self.0)
    }

    fn visit_str<E>(self, value: &str) -> Result<usize, E> {
        self.0.push_str(value);
        Ok(self.0.len())
    }

    fn visit_unit<E: de::Error>(self) -> Result<usize, E> {
        self.add("")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<usize, E> {
        self.add(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<usize, E> {
        self.add(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<usize, E> {
        self.add(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<usize, E> {
        self.add(serde_json::Value::from(value))
    }
}
