//! Knows a short request that has come before by its very bytes. To read its options and hash its source
//! again would take longer than the rest of a hit.

use quick_cache::sync::Cache;

use super::store::Key;
use crate::analysis::Id;
use crate::render::Format;

const MAX_REQUESTS: usize = 512;
const MAX_BYTES: usize = 8 << 10;

pub struct Repeats(Cache<Wording, Meaning>);

/// All the parts of a request that decide its answer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wording(Vec<u8>);

#[derive(Clone, Copy)]
pub struct Meaning {
    pub id: Id,
    pub key: Key,
    pub format: Format,
}

impl Wording {
    pub fn of(parts: &[&[u8]]) -> Option<Self> {
        let length = parts.iter().map(|part| 2 + part.len()).sum();
        let mut bytes = (length <= MAX_BYTES).then(|| Vec::with_capacity(length))?;
        for part in parts {
            bytes.extend((part.len() as u16).to_le_bytes());
            bytes.extend_from_slice(part);
        }
        Some(Self(bytes))
    }
}

impl Repeats {
    pub fn new() -> Self {
        Self(Cache::new(MAX_REQUESTS))
    }

    pub fn meaning(&self, wording: &Wording) -> Option<Meaning> {
        self.0.get(wording)
    }

    pub fn note(&self, wording: Wording, meaning: Meaning) {
        self.0.insert(wording, meaning);
    }
}
