//! Errors as JavaScript sees them.

use model_core::Error;
use wasm_bindgen::prelude::*;

/// Whose fault it is; `ErrorCode` in `www/src/types.ts` has the same names.
#[derive(Clone, Copy, Debug)]
pub enum Code {
    Input,
    Model,
    Device,
}

pub struct Failure {
    code: Code,
    message: String,
}

impl Failure {
    pub fn new(code: Code, message: String) -> Self {
        Self { code, message }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::UnknownAct { .. } | Error::NoTurns | Error::LongTurn | Error::Setting(_) => {
                Code::Input
            }
            Error::Device(_) => Code::Device,
            _ => Code::Model,
        };
        Self::new(code, error.to_string())
    }
}

impl From<Failure> for JsValue {
    fn from(Failure { code, message }: Failure) -> Self {
        let error = js_sys::Error::new(&message);
        error.set_name(&format!("{code:?}").to_lowercase());
        error.into()
    }
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = reportError)]
    fn report_error(error: &JsValue);
}

/// Raises the worker's `error` event, for a failure that no pending call would return.
pub fn report_fatal(message: &str) {
    report_error(&js_sys::Error::new(message));
}
