//! The test's own connection to one pod's etcd. It is kept between calls, so that polling is cheap.

use std::future;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use etcd_client::{Channel, Client, ConnectOptions};
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle};
use tokio_rustls::TlsConnector;
use tonic::transport::Endpoint;

use super::Identity;

/// One thread drives every connection, so that tests need not be async.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(future::pending::<()>()));
    handle
});

#[derive(Clone, Default, PartialEq)]
pub struct Access {
    pub tls: bool,
    pub identity: Option<Identity>,
    pub login: Option<(String, String)>,
}

#[derive(Default)]
pub struct Connection(Mutex<Option<(SocketAddr, Access, Client)>>);

impl Connection {
    pub fn call<T>(
        &self,
        server: SocketAddr,
        access: Access,
        limit: Duration,
        request: impl AsyncFnOnce(&mut Client) -> Result<T, etcd_client::Error>,
    ) -> Result<T> {
        let kept = self.0.lock().unwrap().take().filter(|(to, with, _)| *to == server && *with == access);
        let attempt = async {
            let mut client = match kept {
                Some((.., client)) => client,
                None => connect(server, &access).await?,
            };
            let answer = request(&mut client).await?;
            // Only a connection that has just worked is kept.
            *self.0.lock().unwrap() = Some((server, access, client));
            Ok(answer)
        };
        RUNTIME.block_on(async { tokio::time::timeout(limit, attempt).await.context("no answer")? })
    }

    pub fn close(&self) {
        *self.0.lock().unwrap() = None;
    }
}

async fn connect(server: SocketAddr, access: &Access) -> Result<Client> {
    let endpoint = Endpoint::from_shared(format!("http://{server}"))?;
    let channel = if access.tls {
        let tls = TlsConnector::from(Arc::new(tls_config(access.identity.as_ref())?));
        let dial = tower::service_fn(move |_| {
            let tls = tls.clone();
            async move {
                let stream = TcpStream::connect(server).await?;
                stream.set_nodelay(true)?;
                tls.connect(server.ip().into(), stream).await.map(TokioIo::new)
            }
        });
        endpoint.connect_with_connector(dial).await?
    } else {
        endpoint.connect().await?
    };
    let login = access.login.clone().map(|(user, password)| ConnectOptions::new().with_user(user, password));
    Ok(Client::from_channel(Channel::Tonic(channel), login).await?)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, which a test does not need")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn tls_config(identity: Option<&Identity>) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyServer));
    let mut config = match identity {
        Some(Identity { cert, key, .. }) => builder.with_client_auth_cert(
            CertificateDer::pem_slice_iter(cert.as_bytes()).collect::<Result<_, _>>()?,
            PrivateKeyDer::from_pem_slice(key.as_bytes())?,
        )?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}

/// The test's client only watches, and must also see into pods whose certificates are odd on purpose.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = provider().signature_verification_algorithms.supported_schemes();
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}
