//! Downloading a file.

use std::io::Read;
use std::time::Duration;

use anyhow::Result;
use indicatif::HumanBytes;
use ureq::tls::{RootCerts, TlsConfig};

use crate::progress::Progress;

pub fn download(url: &str, name: &str, max_bytes: u64) -> Result<Vec<u8>> {
    let patience = |seconds| Some(Duration::from_secs(seconds));
    let agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(patience(30))
        .timeout_recv_response(patience(120))
        .timeout_recv_body(patience(4 * 3600));
    let body = agent.build().new_agent().get(url).call()?.into_body();
    let mut progress = Progress::new(0, body.content_length());
    let mut reader = body.into_with_config().limit(max_bytes).reader();
    let mut bytes = Vec::new();
    while reader.by_ref().take(1 << 16).read_to_end(&mut bytes)? > 0 {
        let done = bytes.len() as u64;
        progress.show(done, format!("downloading {name}: {}", HumanBytes(done)));
    }
    Ok(bytes)
}
