//! The web server that the tower adapter is mounted in: hyper, with HTTP/1.1 and HTTP/2.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use mcp_sansio_tower::{Listen, McpService, Server};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::time::{sleep, timeout};
use tower_service::Service;

/// How long accepting pauses after a failure, such as a lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long connections have to close once the server has.
const LAST_WRITES: Duration = Duration::from_secs(1);

pub(super) fn run(server: &Server, listen: impl Listen, threads: usize) -> io::Result<()> {
    let mut builder = match threads {
        0 | 1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder
        .worker_threads(threads.max(1))
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(runtime.spawn(serve(server.clone(), listen.into_listener()?)));
    runtime.shutdown_background();
    outcome?
}

async fn serve(server: Server, listener: std::net::TcpListener) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let service = McpService::new(&server).route_by_path();
    let connections = GracefulShutdown::new();
    let accept = async {
        loop {
            let Ok((stream, peer)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            tokio::spawn(serve_connection(
                service.clone(),
                stream,
                peer,
                connections.watcher(),
            ));
        }
    };
    tokio::select! {
        () = accept => {}
        () = service.closing() => {}
    }
    drop(listener);
    let connections = tokio::spawn(connections.shutdown());
    service.closed().await;
    // A connection that is still open then has a client that does not read.
    let _ = timeout(LAST_WRITES, connections).await;
    Ok(())
}

async fn serve_connection(
    service: McpService,
    stream: TcpStream,
    peer: SocketAddr,
    watcher: Watcher,
) {
    // This fails only on a connection that is already dead, which the first read will say.
    let _ = stream.set_nodelay(true);
    let limits = service.limits();
    let mut http = auto::Builder::new(TokioExecutor::new());
    // hyper's wait for a head includes the idle time before it.
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.idle_timeout.max(limits.head_timeout));

    let is_used = AtomicBool::new(false);
    let with_peer = service_fn(|mut request| {
        is_used.store(true, Relaxed);
        request.extensions_mut().insert(peer);
        service.clone().call(request)
    });
    let mut connection =
        pin!(watcher.watch(http.serve_connection(TokioIo::new(stream), with_peer)));
    if timeout(limits.head_timeout, &mut connection).await.is_err() && is_used.load(Relaxed) {
        // A failed connection concerns only its client.
        let _ = connection.await;
    }
}
