use std::process::ExitCode;

use actwise::terminal::{is_closed_pipe, note};
use clap::Parser;

// Training frees and reallocates large buffers at every step; the system allocator hands them
// back to the kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // mimalloc would hand them back after a second, and a step may take longer than that.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    // On a machine with no desktop, Mesa's adapter-sorting layer prints errors about Wayland each
    // time wgpu looks for a GPU. wgpu ranks the adapters itself.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[expect(unsafe_code, reason = "no other thread exists yet")]
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1");
        }
    }
    match actwise::Cli::parse().run() {
        Err(error) if !is_closed_pipe(&error) => {
            note(format!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
