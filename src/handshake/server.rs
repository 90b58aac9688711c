//! Serving the handshake. A request never changes anything.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::cluster::{Hello, Url};
use crate::net::Task;
use crate::tls::Tls;

const CONNECTIONS: usize = 256;
const CONNECTION_LIFE: Duration = Duration::from_secs(3);

type Shown = watch::Receiver<Option<Bytes>>;

pub struct Server {
    hello: watch::Sender<Option<Bytes>>,
    listeners: Vec<Task>,
}

impl Server {
    pub fn bind(urls: &[Url], tls: &Tls) -> Result<Self> {
        let (hello, shown) = watch::channel(None);
        let serve = |url: &Url| {
            let listener = listen(url).with_context(|| format!("cannot listen on the peer URL {url}"))?;
            Ok(Task::spawn(accept(listener, url.tls().then(|| tls.clone()), shown.clone())))
        };
        Ok(Self { hello, listeners: urls.iter().map(serve).collect::<Result<_>>()? })
    }

    pub fn show(&self, hello: Option<&Hello>) {
        self.hello.send_replace(hello.and_then(|hello| serde_json::to_vec(hello).ok()).map(Bytes::from));
    }

    /// Frees the port for etcd.
    pub async fn close(self) {
        for listener in self.listeners {
            listener.end().await;
        }
    }
}

/// As in etcd, the unspecified address of either family means all addresses of both.
fn listen(url: &Url) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(CONNECTIONS as i32)?;
        TcpListener::from_std(socket.into())
    };
    match url.ip().unwrap_or(Ipv4Addr::LOCALHOST.into()) {
        all if all.is_unspecified() => bind((Ipv6Addr::UNSPECIFIED, url.port()).into())
            .or_else(|_| bind((Ipv4Addr::UNSPECIFIED, url.port()).into())),
        one => bind((one, url.port()).into()),
    }
}

async fn accept(listener: TcpListener, tls: Option<Tls>, shown: Shown) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((tcp, _)) => {
                drop(connections.spawn(timeout(CONNECTION_LIFE, greet(tcp, tls.clone(), shown.clone()))))
            }
            Err(_out_of_descriptors) => sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn greet(tcp: TcpStream, tls: Option<Tls>, shown: Shown) -> Result<()> {
    tcp.set_nodelay(true)?;
    match tls {
        Some(tls) => answer(TlsAcceptor::from(Arc::new(tls.server()?)).accept(tcp).await?, shown).await,
        None => answer(tcp, shown).await,
    }
}

async fn answer(io: impl AsyncRead + AsyncWrite + Unpin, shown: Shown) -> Result<()> {
    let respond = |request: Request<_>| {
        let wanted = request.method() == Method::GET && request.uri().path() == super::PATH;
        let response = match shown.borrow().clone().filter(|_| wanted) {
            Some(hello) => Response::new(Full::new(hello)),
            // Real etcd peers dial this port too. A 403 or a 410 would make them exit as removed.
            None => {
                let mut response = Response::new(Full::from("etcd-usher has not started etcd yet\n"));
                *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
                response
            }
        };
        std::future::ready(Ok::<_, Infallible>(response))
    };
    Ok(http1::Builder::new()
        .max_buf_size(16 << 10)
        .serve_connection(TokioIo::new(io), service_fn(respond))
        .await?)
}
