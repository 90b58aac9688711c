//! Commands in a running pod, as by `kubectl exec` or an exec probe.

use super::Pod;
use crate::harness::{Output, wait};

impl Pod {
    pub fn exec(&self, command: &[&str]) -> Output {
        self.exec_with(&[], command)
    }

    pub fn exec_with(&self, env: &[(&str, &str)], command: &[&str]) -> Output {
        let Some(container) = self.container() else { return Output::no_container() };
        container.exec(command, env, wait::patience().as_secs())
    }

    pub fn usher(&self, arguments: &[&str]) -> Output {
        self.exec(&[&["etcd-usher"], arguments].concat())
    }

    pub fn is_ready(&self) -> bool {
        self.usher(&["probe", "ready"]).ok()
    }

    pub fn is_live(&self) -> bool {
        self.usher(&["probe", "live"]).ok()
    }
}
