//! Static pods, under mutual TLS and without DNS. Each of the harness's pods plays a whole node here.

mod anchor;
mod handoff;
mod kubelet;
mod site;
