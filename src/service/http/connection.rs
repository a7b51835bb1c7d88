//! Accepts connections, drops those that stall, and ends them gently.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Sleep, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::front::Front;
use crate::service::engine::Engine;
use crate::service::keys::Keys;
use crate::service::metrics::Counted;

/// Of a request's line and headers, and of each connection's buffers.
const MAX_BUFFER: usize = 64 << 10;
/// A connection past the limit has this long to make one request.
const CROWDED_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a refused caller may go on sending before the connection is reset.
const LINGER: Duration = Duration::from_secs(5);
/// Connections that may wait to be accepted. A burst overflows the usual 128, and some are then reset.
const BACKLOG: u32 = 4096;

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    // It lets a restart have the port at once, but on Windows it would let another process take it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `signal`, and then until the requests in flight have their answers.
pub async fn serve(
    listener: TcpListener,
    engine: Arc<Engine>,
    keys: Keys,
    signal: impl Future<Output = ()>,
) {
    allow_all_descriptors();
    let front = Arc::new(Front::new(engine.clone(), keys));
    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    let mut signal = pin!(signal);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut signal => break,
        };
        match accepted {
            Ok((stream, _)) => {
                connections.spawn(converse(stream, front.clone(), closing.child_token()));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
    drop(listener);
    tracing::info!("finishing the requests in flight");
    closing.cancel();
    connections.close();
    let patience = engine.config.shutdown_timeout;
    if timeout(patience, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "gave up waiting");
    }
}

async fn converse(stream: TcpStream, front: Arc<Front>, closing: CancellationToken) {
    let (limits, open) = (
        front.engine.config.limits,
        &front.engine.metrics.connections,
    );
    let _counted = Counted::new(open);
    // Past the limit there is still room for a health check, or to be told why not.
    let is_crowded = open.get() as usize > limits.max_connections;
    if open.get() as usize > 2 * limits.max_connections + 16 {
        return;
    }
    let patience = match is_crowded {
        true => CROWDED_TIMEOUT,
        false => limits.client_timeout,
    };
    let _ = stream.set_nodelay(true);
    let mut socket = Socket {
        stream,
        patience,
        stalled: None,
    };
    {
        let answer = |request| front.answer(request, is_crowded).map(Ok::<_, Infallible>);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .keep_alive(!is_crowded)
            .max_buf_size(MAX_BUFFER)
            .serve_connection(
                TokioIo::new(&mut socket),
                hyper::service::service_fn(answer),
            );
        let mut connection = pin!(connection);
        let outcome = tokio::select! {
            biased;
            outcome = &mut connection => outcome,
            () = closing.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if outcome.is_err() {
            return;
        }
    }
    // Closing with a body unread sends a reset, which can overtake the answer that refused it.
    let mut sink = tokio::io::sink();
    let drain = tokio::io::copy(&mut socket.stream, &mut sink);
    closing
        .run_until_cancelled(timeout(LINGER.min(patience), drain))
        .await;
}

/// The usual soft limit of 1024 descriptors is below the default number of connections.
fn allow_all_descriptors() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// A stream whose writes fail once the other side has taken nothing for too long.
struct Socket {
    stream: TcpStream,
    patience: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, buffers);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let patience = self.patience;
        let stalled = self
            .stalled
            .get_or_insert_with(|| Box::pin(sleep(patience)));
        ready!(stalled.poll_unpin(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(buffer)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
