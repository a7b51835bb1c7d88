//! A result as it is stored. Databases outlive releases, so none of this may change: a new form
//! gets a new encoding.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};

use crate::analysis::Id;

const JSON: i64 = 1;
const ZSTD_JSON: i64 = 2;
/// Below this, compressing an answer delays it for longer than writing what that saves.
const MAX_PLAIN: usize = 32 << 10;
/// A batch waits for the one writer instead, so its workers compress much shorter answers.
const MAX_PLAIN_IN_BULK: usize = 1 << 10;

/// Names one owner's copy of a result. It is short, as every commit rewrites pages of its index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 16]);

impl Key {
    pub fn new(id: Id, owner: &str) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&id.0).update(owner.as_bytes());
        let hash: [u8; 32] = hasher.finalize().into();
        Self(std::array::from_fn(|index| hash[index]))
    }
}

/// A report's JSON, compressed if it is large.
#[derive(Clone, Debug)]
pub struct Packed {
    pub encoding: i64,
    pub body: Bytes,
}

impl Packed {
    pub fn of(json: &Bytes, is_bulk: bool) -> Self {
        let longest = match is_bulk {
            true => MAX_PLAIN_IN_BULK,
            false => MAX_PLAIN,
        };
        match json.len() <= longest {
            true => Self {
                encoding: JSON,
                body: json.clone(),
            },
            false => Self::compressed(json),
        }
    }

    pub fn compressed(text: &[u8]) -> Self {
        const SOUND: &str = "zstd fails only for lack of memory";
        thread_local! {
            static COMPRESSOR: RefCell<Compressor<'static>> = Compressor::new(1).expect(SOUND).into();
        }
        let frame = COMPRESSOR.with_borrow_mut(|it| it.compress(text).expect(SOUND));
        Self {
            encoding: ZSTD_JSON,
            // It was made in room for the worst case.
            body: Bytes::copy_from_slice(&frame),
        }
    }

    /// The whole of some [`Self::compressed`] parts, if there are any.
    pub fn joined<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let frames = Vec::from_iter(parts.map(|part| &*part.body));
        (!frames.is_empty()).then(|| Self {
            encoding: ZSTD_JSON,
            body: frames.concat().into(),
        })
    }

    /// Neither database notices by itself that the bytes of a value have changed.
    pub fn checksum(&self, key: Key) -> i64 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&key.0);
        hasher.update(&self.body);
        hasher.finalize().into()
    }

    /// The JSON, if it needs no unpacking.
    pub fn plain(&self) -> Option<&Bytes> {
        (self.encoding == JSON).then_some(&self.body)
    }

    /// The length of the JSON.
    pub fn length(&self) -> usize {
        let mut rest = &*self.body;
        let frames = std::iter::from_fn(|| {
            let frame = rest.split_off(..find_frame_compressed_size(rest).ok()?)?;
            get_frame_content_size(frame).ok()?
        });
        match self.encoding {
            ZSTD_JSON => frames.sum::<u64>() as usize,
            _ => self.body.len(),
        }
    }

    pub fn unpack(&self) -> io::Result<Vec<u8>> {
        match self.encoding {
            JSON => Ok(self.body.to_vec()),
            ZSTD_JSON => zstd::bulk::decompress(&self.body, self.length()),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub key: Key,
    pub owner: Arc<str>,
    pub packed: Packed,
    /// It is from a batch, which would flush the results in memory with ones seldom asked for again.
    pub is_bulk: bool,
}

/// The bytes that a body of this length takes with the rest of its row and its index entries.
pub fn footprint(length: usize) -> usize {
    length + 160
}
