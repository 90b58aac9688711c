//! `FUZZ_PARSER` names the parser. See `scripts/fuzz`.

#![no_main]

use std::sync::LazyLock;

use etcd_usher::fuzz::{Parser, chosen};

static PARSER: LazyLock<&Parser> = LazyLock::new(chosen);

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&PARSER), |bytes: &[u8]| {
    (PARSER.parse)(bytes);
});
