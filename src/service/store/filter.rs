//! Knows of most new keys that they are not in the database, which spares each a query.
//!
//! It is a Bloom filter with all of a key's bits in one word. Keys are hashes already.

use super::row::Key;

/// With more keys than this in a word, a third of all new keys seem to be known.
const MAX_KEYS_PER_WORD: usize = 24;
const MIN_BYTES: usize = 64 << 10;

pub struct Filter {
    words: Vec<u64>,
    added: usize,
    /// Whether every key of the database has been added.
    pub is_complete: bool,
}

impl Filter {
    pub fn new(bytes: usize) -> Self {
        Self {
            words: vec![0; bytes.max(MIN_BYTES) / 8],
            added: 0,
            is_complete: false,
        }
    }

    pub fn may_hold(&self, key: Key) -> bool {
        let (index, bits) = self.place(key);
        self.words[index] & bits == bits || !self.is_complete
    }

    pub fn add(&mut self, key: Key) {
        let (index, bits) = self.place(key);
        self.words[index] |= bits;
        self.added += 1;
    }

    /// The database grows, and evicted keys stay here, so in time it has to be filled afresh.
    pub fn is_worn(&self) -> bool {
        self.added > MAX_KEYS_PER_WORD * self.words.len()
    }

    fn place(&self, key: Key) -> (usize, u64) {
        let hash = u128::from_le_bytes(key.0);
        let bit = |byte: usize| 1 << (key.0[byte] % 64);
        (
            hash as usize % self.words.len(),
            bit(13) | bit(14) | bit(15),
        )
    }
}
