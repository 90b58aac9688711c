//! etcd-usher's own settings. Each is a variable and a flag.

pub struct Setting {
    pub variable: &'static str,
    /// What the value looks like. A switch has none.
    pub value: Option<&'static str>,
    pub help: &'static str,
}

const fn valued(variable: &'static str, value: &'static str, help: &'static str) -> Setting {
    Setting { variable, value: Some(value), help }
}

const fn switch(variable: &'static str, help: &'static str) -> Setting {
    Setting { variable, value: None, help }
}

pub const ALL: &[Setting] = &[
    valued(
        "USHER_DISCOVERY",
        "KIND",
        "ordinals (a StatefulSet; the default), dns (a DaemonSet), static, or endpoints (ETCDCTL_ENDPOINTS)",
    ),
    valued(
        "USHER_SERVICE",
        "NAME",
        "The headless Service, short or in full. Default: from the pod's full name",
    ),
    valued("USHER_PEERS", "NAME=URL,...", "For static: every member's name and peer URL"),
    valued("USHER_SIZE", "N", "How many members found the cluster, 1 to 9. Default: 3, or all of --peers"),
    valued("USHER_FIRST_ORDINAL", "N", "The StatefulSet's first ordinal. Default: found out"),
    valued("USHER_MAX_VOTERS", "N", "Further pods stand by. Default: 7 with dns, else no limit"),
    valued("USHER_FOUND", "WHEN", "auto (the default), never, or file:PATH: only while that permit exists"),
    valued("USHER_LEAVE", "WHEN", "When prestop removes the member: auto (the default), always or never"),
    switch("USHER_KUBE_API", "Read the StatefulSet's replica count from the Kubernetes API"),
    valued("USHER_PRUNE_AFTER", "TIME", "How long a departed voter may be silent, or never. Default: 5m"),
    valued(
        "USHER_LEARNER_TIMEOUT",
        "TIME",
        "How long a learner may be silent. Default: 60s, or 3m with endpoints",
    ),
    switch(
        "USHER_ORDERED_READY",
        "For an OrderedReady StatefulSet: also be ready while more pods are needed",
    ),
    valued("USHER_PASSWORD_FILE", "PATH", "A file with the password of ETCDCTL_USER, or of root"),
    switch(
        "USHER_ENABLE_AUTH",
        "Give a newly founded cluster a root user with that password, and enable auth",
    ),
    valued("USHER_RESTORE_FROM", "PATH", "Found from this snapshot, or this folder's newest, and not empty"),
    switch("USHER_RESTORE_OPTIONAL", "Found an empty cluster if there is no snapshot to restore"),
    valued("USHER_DEFRAG_ABOVE", "WASTE", "Defragment a db whose waste passes this, as in 50% or 256MiB"),
    valued("USHER_METRICS_PORT", "PORT", "Serve Prometheus metrics on this port, at /metrics"),
    valued("USHER_PROBE_TIMEOUT", "TIME", "How long a probe may take. Default: 800ms"),
    valued("USHER_PRESTOP_TIMEOUT", "TIME", "How long prestop may take. Default: 20s"),
    valued("USHER_LOG_FORMAT", "FORMAT", "text (the default) or json"),
    valued("USHER_LOG_LEVEL", "LEVEL", "error, warn, info (the default) or debug"),
    valued(
        "USHER_STATE_DIR",
        "PATH",
        "Where start leaves its settings for the other commands. Default: /dev/shm",
    ),
];

/// `USHER_PRUNE_AFTER` is `prune-after`.
pub fn flag(variable: &str) -> String {
    variable.trim_start_matches("USHER_").to_ascii_lowercase().replace('_', "-")
}
