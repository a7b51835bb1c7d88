//! Reads the lines of a batch ahead of their analysis, so that a caller may send everything before it
//! reads anything. It stays at most `--max-body` ahead.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::time::{Duration, Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::service::Problem;
use crate::service::engine::Engine;
use crate::service::pool::{MAX_UNTRACKED_BYTES, RETRY_INTERVAL, Reservation};
use crate::service::routes::body;

const PAUSE: Duration = Duration::from_millis(250);

/// The lines that are not blank.
pub(super) struct Lines {
    chunks: mpsc::UnboundedReceiver<Result<Chunk, Problem>>,
    current: Option<Chunk>,
    _reading: AbortOnDropHandle<()>,
}

pub(super) struct Line {
    pub text: Bytes,
    pub permit: ReadAheadPermit,
}

/// The right to have read some text, given back when the last of its lines has been answered.
pub(super) type ReadAheadPermit = Arc<(OwnedSemaphorePermit, Option<Reservation>)>;

/// Some whole lines.
type Chunk = Line;

impl Lines {
    /// Returns when the answer may start. That is after the first read, which sends `100 Continue`
    /// to a caller that waits for it. A body of known length gets until it ends or pauses, because a
    /// proxy such as nginx stops sending once it sees an answer.
    pub(super) async fn new(
        engine: Arc<Engine>,
        body: body::Chunks,
        length: Option<usize>,
    ) -> Self {
        let is_awaited = length.is_some_and(|length| length <= engine.config.limits.max_line());
        let (progress, mut reads) = watch::channel(());
        let capacity = (engine.config.limits.max_line() >> 10).clamp(1, u32::MAX as usize);
        let mut reader = LineSplitter {
            engine,
            body: Some(body),
            progress,
            capacity,
            permit: Arc::new(Semaphore::new(capacity)),
            partial: Vec::new(),
            partial_reservations: Vec::new(),
            is_skipping: false,
            ready: VecDeque::new(),
        };
        let (sender, chunks) = mpsc::unbounded_channel();
        let reading = async move {
            while let Some(chunk) = reader.next().await
                && sender.send(chunk).is_ok()
            {}
        };
        let _reading = AbortOnDropHandle::new(tokio::spawn(reading));
        while matches!(timeout(PAUSE, reads.changed()).await, Ok(Ok(()))) && is_awaited {}
        Self {
            chunks,
            current: None,
            _reading,
        }
    }

    /// The next line. Without `waits` it is only one that has arrived.
    pub(super) async fn next(&mut self, waits: bool) -> Option<Result<Line, Problem>> {
        loop {
            while let Some(Chunk { text, permit }) = &mut self.current
                && !text.is_empty()
            {
                let end = memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1);
                let (text, permit) = (text.split_to(end), permit.clone());
                if !text.trim_ascii().is_empty() {
                    return Some(Ok(Line { text, permit }));
                }
            }
            self.current = None;
            let chunk = match waits {
                true => self.chunks.recv().await?,
                false => self.chunks.try_recv().ok()?,
            };
            match chunk {
                Ok(chunk) => self.current = Some(chunk),
                Err(problem) => return Some(Err(problem)),
            }
        }
    }
}

/// Cuts the body at line ends.
struct LineSplitter {
    engine: Arc<Engine>,
    body: Option<body::Chunks>,
    progress: watch::Sender<()>,
    /// How far to read ahead, in kibibytes, and how much of that is left.
    capacity: usize,
    permit: Arc<Semaphore>,
    /// The start of a line whose end is yet to come.
    partial: Vec<u8>,
    partial_reservations: Vec<Reservation>,
    /// That line was refused.
    is_skipping: bool,
    ready: VecDeque<Result<Bytes, Problem>>,
}

impl LineSplitter {
    async fn next(&mut self) -> Option<Result<Chunk, Problem>> {
        while self.ready.is_empty() && self.body.is_some() {
            self.read().await;
        }
        match self.ready.pop_front()? {
            Ok(text) => Some(self.hold(text).await),
            Err(problem) => Some(Err(problem)),
        }
    }

    async fn read(&mut self) {
        let Some(mut body) = self.body.take() else {
            return;
        };
        let limits = self.engine.config.limits;
        let mut bytes =
            match body::next_chunk(&mut body, Instant::now() + limits.client_timeout).await {
                Ok(Some(bytes)) => bytes,
                Ok(None) => return self.end_line(),
                Err(problem) => return self.ready.push_back(Err(problem)),
            };
        self.body = Some(body);
        self.progress.send_replace(());
        // No line within such a part can be too long.
        while !bytes.is_empty() {
            let part = bytes.split_to(bytes.len().min(limits.max_line()));
            self.cut(&part).await;
        }
    }

    async fn cut(&mut self, mut bytes: &[u8]) {
        if let Some(first) = memchr::memchr(b'\n', bytes) {
            self.extend_line(&bytes[..first]).await;
            self.end_line();
            let last = memchr::memrchr(b'\n', bytes).unwrap_or(first);
            // A copy lets go of the connection's buffer, which may be far larger.
            let lines = Bytes::copy_from_slice(&bytes[first..last]);
            self.ready.push_back(Ok(lines));
            bytes = &bytes[last + 1..];
        }
        self.extend_line(bytes).await;
    }

    async fn extend_line(&mut self, bytes: &[u8]) {
        if self.is_skipping {
            return;
        }
        let limit = self.engine.config.limits.max_line();
        let permit = match self.partial.len() + bytes.len() {
            length if length > limit => Err(Problem::too_large(
                "the line",
                limit,
                "--max-body, up to 64 MiB",
            )),
            length if length > MAX_UNTRACKED_BYTES => {
                reserve(&self.engine, bytes.len()).await.map(Some)
            }
            _ => Ok(None),
        };
        match permit {
            Ok(permit) => {
                self.partial_reservations.extend(permit);
                self.partial.extend_from_slice(bytes);
            }
            Err(problem) => {
                (self.partial, self.is_skipping) = (Vec::new(), true);
                self.partial_reservations.clear();
                self.ready.push_back(Err(problem));
            }
        }
    }

    fn end_line(&mut self) {
        self.is_skipping = false;
        let line = std::mem::take(&mut self.partial);
        self.ready.push_back(Ok(line.into()));
    }

    /// Waits until there is room to have read this far ahead.
    async fn hold(&mut self, text: Bytes) -> Result<Chunk, Problem> {
        let share = text.len().div_ceil(1024).clamp(1, self.capacity);
        let permit = self.permit.clone().acquire_many_owned(share as u32).await;
        let permit = permit.expect("it is never closed");
        if text.len() > MAX_UNTRACKED_BYTES {
            self.partial_reservations.clear();
        }
        let reservation = loop {
            let is_ahead = self.permit.available_permits() + share < self.capacity;
            // With nothing read ahead, short lines move on even if others hold all the memory.
            match (is_ahead, text.len() > MAX_UNTRACKED_BYTES) {
                (false, false) => break None,
                (false, true) => break Some(reserve(&self.engine, text.len()).await?),
                (true, _) => match self.engine.pool.memory.for_body(share << 10) {
                    None => sleep(RETRY_INTERVAL).await,
                    reservation => break reservation,
                },
            }
        };
        let permit = Arc::new((permit, reservation));
        Ok(Chunk { text, permit })
    }
}

async fn reserve(engine: &Engine, bytes: usize) -> Result<Reservation, Problem> {
    let deadline = Instant::now() + engine.config.limits.timeout;
    while Instant::now() < deadline {
        match engine.pool.memory.for_body(bytes) {
            Some(reservation) => return Ok(reservation),
            None => sleep(RETRY_INTERVAL).await,
        }
    }
    Err(Problem::no_memory())
}
