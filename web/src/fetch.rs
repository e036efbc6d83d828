//! Downloading with progress.

use js_sys::{Function, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    ReadableStreamDefaultReader, RequestCache, RequestInit, Response, WorkerGlobalScope,
};

use crate::failure::{Code, Failure};

/// Calls `on_progress(loaded, total)` as the bytes come; `total` is undefined when unknown.
pub async fn bytes(url: &str, on_progress: &Function) -> Result<Vec<u8>, Failure> {
    download(url, on_progress).await.map_err(|error| {
        let cause = error.dyn_ref::<js_sys::Error>().map(|error| String::from(error.message()));
        Failure::new(
            Code::Download,
            format!("cannot download {url}: {}", cause.unwrap_or_default()),
        )
    })
}

async fn download(url: &str, on_progress: &Function) -> Result<Vec<u8>, JsValue> {
    // The browser keeps its copy but asks the host first, so a new model at the same address is seen.
    let request = RequestInit::new();
    request.set_cache(RequestCache::NoCache);
    let scope: WorkerGlobalScope = js_sys::global().unchecked_into();
    let response: Response =
        JsFuture::from(scope.fetch_with_str_and_init(url, &request)).await?.unchecked_into();
    let body = (response.body().filter(|_| response.ok()))
        .ok_or_else(|| js_sys::Error::new(&format!("the host answered {}", response.status())))?;
    // The length of a compressed response is not the length of the file.
    let headers = response.headers();
    let length =
        if headers.has("content-encoding")? { None } else { headers.get("content-length")? };
    let total = JsValue::from(length.and_then(|length| length.parse::<f64>().ok()));

    let reader = ReadableStreamDefaultReader::new(&body)?;
    let mut bytes = Vec::new();
    loop {
        let chunk = Reflect::get(&JsFuture::from(reader.read()).await?, &"value".into())?;
        let Some(chunk) = chunk.dyn_ref::<Uint8Array>() else { return Ok(bytes) };
        bytes.extend(chunk.to_vec());
        on_progress.call2(&JsValue::NULL, &(bytes.len() as f64).into(), &total)?;
    }
}
