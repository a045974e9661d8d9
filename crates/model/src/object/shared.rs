//! The objects of a fleet are nearly all alike, so the parts that are alike are kept once.
//!
//! With `internment`, 5,000 nodes and their pods take the same 46 MB, but 2.5 s of CPU to read against 1.8 s.

use std::{
    any::{Any, TypeId},
    cell::RefCell,
    fmt,
    hash::{BuildHasher as _, Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use foldhash::fast::{FixedState, FoldHasher};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A value takes the slot that its hash names. A collision only costs a copy.
const SLOTS: usize = 1 << 11;
/// With one value to a slot, two common values that met there would push each other out, once for every object.
const VALUES_PER_SLOT: usize = 2;
/// How many slots are looked at, for each new value, for values that have outlived their objects.
const SWEPT: usize = 2;
/// Larger values are not remembered, which bounds what the slots keep alive.
pub(super) const MAX_BYTES: usize = 2 << 10;

type Remembered = Arc<dyn Any + Send + Sync>;

struct Recent {
    slots: Vec<[Option<Remembered>; VALUES_PER_SLOT]>,
    last_swept: usize,
}

impl Recent {
    fn new() -> Self {
        Self { slots: vec![Default::default(); SLOTS], last_swept: 0 }
    }

    fn find<T: Any + Send + Sync>(&self, slot: usize, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let found = self.slots[slot].iter().flatten().find(|known| known.downcast_ref().is_some_and(&is_wanted))?;
        Arc::clone(found).downcast().ok()
    }

    fn put(&mut self, slot: usize, value: Remembered) {
        for _ in 0..SWEPT {
            self.last_swept = (self.last_swept + 1) % SLOTS;
            for place in &mut self.slots[self.last_swept] {
                place.take_if(|known| Arc::strong_count(known) == 1);
            }
        }
        self.slots[slot].rotate_right(1);
        self.slots[slot][0] = Some(value);
    }
}

thread_local! {
    static RECENT: RefCell<Recent> = RefCell::new(Recent::new());
    /// One for each type. serde makes a default for every field, even of those that it then reads.
    static DEFAULTS: RefCell<Vec<Remembered>> = const { RefCell::new(Vec::new()) };
}

/// A value that shares its memory with an equal one, if that was made recently.
#[derive(PartialEq, Eq, Hash)]
pub struct Shared<T>(Arc<T>);

/// Text that many objects have.
pub type Text = Shared<String>;

/// Hashes a value, and measures it.
struct SizingHasher {
    inner: FoldHasher<'static>,
    bytes: usize,
}

impl Hasher for SizingHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.inner.write(bytes);
        self.bytes += bytes.len();
    }

    fn finish(&self) -> u64 {
        self.inner.finish()
    }
}

/// The slot of the value of type `kind` that is `like` this, unless it is too large for one.
fn slot(kind: TypeId, like: &impl Hash) -> Option<usize> {
    let mut hasher = SizingHasher { inner: FixedState::default().build_hasher(), bytes: 0 };
    (kind, like).hash(&mut hasher);
    if hasher.bytes > MAX_BYTES {
        return None;
    }
    usize::try_from(hasher.finish() % SLOTS as u64).ok()
}

impl<T: Any + Send + Sync> Shared<T> {
    /// The remembered value that `is_same` as `source`, or else the one that `make` gives.
    pub(super) fn from_source<S: Hash>(source: S, is_same: fn(&T, &S) -> bool, make: fn(S) -> T) -> Self {
        let Some(slot) = slot(TypeId::of::<T>(), &source) else { return Self(Arc::new(make(source))) };
        let recent = RECENT.with_borrow(|recent| recent.find(slot, |known| is_same(known, &source)));
        Self(recent.unwrap_or_else(|| {
            let new = Arc::new(make(source));
            RECENT.with_borrow_mut(|recent| recent.put(slot, Arc::<T>::clone(&new)));
            new
        }))
    }
}

impl<T: Any + Send + Sync + Hash + Eq> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self::from_source(value, T::eq, std::convert::identity)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::from_source(text, |known, text| known == text, str::to_owned)
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, text: &&str) -> bool {
        *self.0 == *text
    }
}

impl<T: Any + Send + Sync + Default> Default for Shared<T> {
    fn default() -> Self {
        let known = DEFAULTS.with_borrow(|defaults| defaults.iter().find(|known| known.is::<T>()).cloned());
        Self(known.and_then(|known| known.downcast().ok()).unwrap_or_else(|| {
            let new = Arc::new(T::default());
            DEFAULTS.with_borrow_mut(|defaults| defaults.push(Arc::<T>::clone(&new)));
            new
        }))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: fmt::Display> fmt::Display for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de, T: Any + Send + Sync + Hash + Eq + Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_kept_once_unless_they_are_large() {
        let is_shared = |text: &str| Arc::ptr_eq(&Text::from(text).0, &Text::from(text.to_owned()).0);
        assert!(is_shared("Ready"));
        assert!(!is_shared(&"x".repeat(MAX_BYTES)));
    }

    #[test]
    fn each_type_has_one_default_of_its_own() {
        type Nested = Shared<(Text, u8)>;
        assert!(Arc::ptr_eq(&Nested::default().0, &Nested::default().0));
        assert_eq!((Text::default().as_str(), *Shared::<u8>::default()), ("", 0));
    }

    #[test]
    fn values_that_nothing_uses_do_not_pile_up() {
        let made: Vec<_> = (0..4 * SLOTS).map(|number| Arc::downgrade(&Shared::from(number).0)).collect();
        assert!(made.iter().filter(|value| value.strong_count() > 0).count() <= SLOTS / SWEPT);
    }

    #[test]
    fn two_common_values_in_one_slot_are_both_shared() {
        let slot_of = |number: &usize| slot(TypeId::of::<usize>(), number);
        let rival = (1..usize::MAX).find(|number| slot_of(number) == slot_of(&0)).unwrap();
        let [first, second, first_again, second_again] = [0, rival, 0, rival].map(Shared::from);
        assert!(Arc::ptr_eq(&first.0, &first_again.0) && Arc::ptr_eq(&second.0, &second_again.0));
    }

    #[test]
    fn values_that_meet_in_a_slot_stay_themselves() {
        for number in (0..4 * SLOTS).chain(0..4 * SLOTS) {
            assert_eq!((*Shared::from(number), Text::from(number.to_string()).parse()), (number, Ok(number)));
        }
    }
}
