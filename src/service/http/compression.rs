//! Compresses answers for callers that accept it, without holding up other connections.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header;
use axum::response::Response;
use futures_util::StreamExt;
use tower::ServiceBuilder;
use tower::util::BoxCloneSyncService;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::SizeAbove;

use super::upload::Upload;

/// So many pieces take about a millisecond to make.
const PIECES_A_TURN: usize = 8;

pub type Routes = BoxCloneSyncService<Request<Upload>, Response, Infallible>;

pub fn around(router: axum::Router) -> Routes {
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(256));
    let routes = ServiceBuilder::new()
        .map_response(|response: Response<_>| taking_turns(response.map(Body::new)))
        .layer(compression)
        .service(router);
    BoxCloneSyncService::new(routes)
}

/// Compressing never has to wait, so by itself it would keep its thread.
fn taking_turns(response: Response) -> Response {
    if !response.headers().contains_key(header::CONTENT_ENCODING) {
        return response;
    }
    let in_turn = async |(index, piece)| {
        if (index + 1) % PIECES_A_TURN == 0 {
            tokio::task::yield_now().await;
        }
        piece
    };
    response.map(|body| Body::from_stream(body.into_data_stream().enumerate().then(in_turn)))
}
