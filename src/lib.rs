//! etcd's entrypoint, preStop hook and probe. The interface is the binary's: this library exists so that
//! the fuzzer can link it.
//!
//! Imports run one way, from the top of this list down.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
#[cfg(test)]
mod manual;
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
mod runtime;

mod plan;

mod cluster;

pub use commands::main;
