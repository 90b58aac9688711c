//! etcd's entrypoint, preStop hook and probe.
//!
//! Imports run one way, from the top of this list down.

#[cfg(test)]
mod model;

mod commands;

mod settings;

mod engine;

mod snapshot;

mod discovery;
mod etcd;
mod handshake;
mod kubernetes;
mod launch;
mod static_pod;
mod volume;

mod net;

mod tls;

mod files;

mod plan;

mod cluster;

fn main() -> std::process::ExitCode {
    commands::main()
}
