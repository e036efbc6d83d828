//! libFuzzer's way in. `FUZZ_TARGET` names the target, and `FUZZ_SEEDS` the folder of its inputs.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use actwise_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(
    init: {
        let folder = PathBuf::from(std::env::var_os("FUZZ_SEEDS").expect("FUZZ_SEEDS is set"));
        for (number, seed) in (TARGET.seeds)().iter().enumerate() {
            std::fs::write(folder.join(format!("seed-{number}")), seed).expect("the folder can be written");
        }
    },
    |bytes: &[u8]| { (TARGET.check)(bytes); }
);
