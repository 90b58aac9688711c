//! The handshake. While `start` waits, it answers on etcd's peer port with what its disk holds.

mod server;

use http::StatusCode;

pub use server::Server;

use crate::cluster::Hello;
use crate::cluster::text::is_plain;
use crate::net::Failure;
use crate::net::http::Connection;

const PATH: &str = "/etcd-usher/v1/hello";

/// Nothing, if what listens there is not a waiting pod.
pub async fn ask(connection: &mut Connection) -> Result<Option<Hello>, Failure> {
    let reply = connection.get(PATH, &[]).await?;
    if reply.status != StatusCode::OK {
        return Ok(None);
    }
    checked(reply.json()?).map(Some)
}

/// A name from a hello ends up on etcd's command line.
fn checked(hello: Hello) -> Result<Hello, Failure> {
    match is_plain(&hello.name) && !hello.peer_urls.is_empty() {
        true => Ok(hello),
        false => Err(Failure::refused("its handshake has no usable name and URL")),
    }
}
