//! Talking to a running etcd.

mod ask;
mod change;
mod client;
mod credentials;
mod peer_port;
mod relay;

use std::collections::HashMap;
use std::sync::Mutex;

pub use client::{Client, Error};
pub use credentials::{Credentials, Password};
pub use peer_port::view;
pub use relay::Relay;

use crate::cluster::{ClusterId, Url};
use crate::net::Dialer;

/// The way to any member's two ports.
pub struct Etcd {
    pub peer_port: Dialer,
    pub client_port: Dialer,
    /// This pod's own client URL. A member that has announced none is taken to use its scheme and port.
    pub client_url: Url,
    pub credentials: Option<Credentials>,
    /// A login costs etcd a password hash and a raft entry, so its token is kept.
    pub tokens: Mutex<HashMap<ClusterId, http::HeaderValue>>,
}
