//! Accepting connections, with the timeouts that `axum::serve` lacks.

use std::{
    io,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower_http::timeout::RequestBodyTimeout;

/// How long a client may take over its first headers, pause in its body, or leave an answer unread.
const PATIENCE: Duration = Duration::from_secs(30);
/// Thousands of waiters may connect at once, as after a deploy.
pub const BACKLOG: u32 = 4_096;

/// Connections are refused until the socket listens.
pub async fn bind(address: &str) -> io::Result<TcpSocket> {
    // Each open wait is a socket, and the usual soft limit is 1,024.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);

    let address = lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

/// `idle_time` is how long a connection may take from one answer to the end of the next request's headers.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    idle_time: Duration,
    stopping: CancellationToken,
    tasks: TaskTracker,
) {
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                drop(tasks.spawn(converse(stream, router.clone(), idle_time, stopping.child_token())))
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse(mut stream: TcpStream, router: Router, idle_time: Duration, stopping: CancellationToken) {
    let _ = stream.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = nix::sys::socket::setsockopt(
        &stream,
        nix::sys::socket::sockopt::TcpUserTimeout,
        &(PATIENCE.as_millis() as u32),
    );
    {
        let routes = TowerToHyperService::new(RequestBodyTimeout::new(router, PATIENCE));
        let has_asked = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_asked.store(true, Ordering::Relaxed);
            routes.call(request)
        });
        let mut http = http1::Builder::new();
        let mut connection = pin!(
            http.timer(TokioTimer::new())
                .header_read_timeout(idle_time)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        let stays_silent = async {
            sleep(PATIENCE).await;
            !has_asked.load(Ordering::Relaxed)
        };
        tokio::select! {
            biased;
            _ = connection.as_mut() => {}
            true = stays_silent => {}
            () = stopping.cancelled() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
                return;
            }
        }
    }
    // Closing with a refused body unread would reset the connection, and the client would never see why.
    let _ =
        timeout(Duration::from_secs(2), Box::pin(tokio::io::copy(&mut stream, &mut tokio::io::sink()))).await;
}
