//! Accepting connections, with the timeouts that `axum::serve` lacks.

use std::{io, pin::pin, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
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

/// How long a client may take over its headers, pause in its body, or leave an answer unread.
const PATIENCE: Duration = Duration::from_secs(30);
/// Thousands of waiters may connect at once, as after a deploy.
const BACKLOG: u32 = 4_096;

pub async fn bind(address: &str) -> io::Result<TcpListener> {
    // Each open wait is a socket, and the usual soft limit is 1,024.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);

    let address = lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn serve(listener: TcpListener, router: Router, stopping: CancellationToken, tasks: TaskTracker) {
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => drop(tasks.spawn(converse(stream, router.clone(), stopping.child_token()))),
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse(mut stream: TcpStream, router: Router, stopping: CancellationToken) {
    let _ = stream.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = nix::sys::socket::setsockopt(
        &stream,
        nix::sys::socket::sockopt::TcpUserTimeout,
        &(PATIENCE.as_millis() as u32),
    );
    {
        let service = TowerToHyperService::new(RequestBodyTimeout::new(router, PATIENCE));
        let mut http = http1::Builder::new();
        let mut connection = pin!(
            http.timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            return;
        }
    }
    // Closing with a refused body unread would reset the connection, and the client would never see why.
    let _ =
        timeout(Duration::from_secs(2), Box::pin(tokio::io::copy(&mut stream, &mut tokio::io::sink()))).await;
}
