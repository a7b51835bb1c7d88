//! Notes whether a request's body was read to its end.
//!
//! hyper closes a connection whose body is dropped before that, but only after it has written the
//! head of the answer. Unless that says so, the caller loses the next request that it sends there.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

pub struct Upload {
    body: Incoming,
    pub is_read: Arc<AtomicBool>,
}

impl Upload {
    pub fn new(body: Incoming) -> Self {
        let is_read = Arc::new(body.is_end_stream().into());
        Self { body, is_read }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        if matches!(frame, Poll::Ready(None)) {
            self.is_read.store(true, Relaxed);
        }
        frame
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
