//! `serve`: a static file server, for trying the page.

use std::fs::File;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow};
use percent_encoding::percent_decode_str;
use tiny_http::{Header, Method, Request, Response, ResponseBox, Server};

use crate::site;
use crate::terminal::{note, print};

pub const HELP: &str = "With no folder, it serves dist/, which `make build` writes, or where there is none the demo that is
built in. The page is plain static files and needs no special headers, so any web host serves it as
well as this does. Only this machine can connect unless --host says
otherwise. Hidden files, and links that lead out of the folder, are not served. A page on another
port of this machine may embed the widget from it; other sites may not.

Examples:
  actwise serve
  actwise serve my-site --port 0      any free port";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to serve
    dir: Option<PathBuf>,
    #[command(flatten)]
    address: Address,
}

#[derive(clap::Args)]
pub struct Address {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// The port to listen on
    #[arg(long, default_value_t = 8080)]
    port: u16,
}

pub fn run(args: &Args) -> Result<()> {
    let built = || Some(PathBuf::from("dist")).filter(|folder| folder.is_dir());
    serve(&args.dir.clone().or_else(built).map_or_else(site::demo, Ok)?, &args.address)
}

pub fn serve(folder: &Path, &Address { host, port }: &Address) -> Result<()> {
    let root = (folder.canonicalize().ok().filter(|root| root.is_dir()))
        .with_context(|| format!("{} is not a folder", folder.display()))?;
    let server = Server::http((host, port))
        .map_err(|error| anyhow!("cannot listen on port {port}: {error}; try another --port"))?;
    note(format!("serving {}; Ctrl-C stops", folder.display()));
    print(format!("http://{}/\n", server.server_addr()))?;
    std::thread::scope(|threads| {
        for request in server.incoming_requests() {
            let mut response = respond(&root, &request).unwrap_or_else(|| status(404, "Not found"));
            for header in sharing(&request).into_iter().flatten() {
                response.add_header(header);
            }
            // A slow or vanished client is its own problem.
            threads.spawn(|| request.respond(response).ok());
        }
    });
    Ok(())
}

fn status(code: u16, text: &str) -> ResponseBox {
    Response::from_string(text).with_status_code(code).boxed()
}

fn header(name: &str, value: &str) -> Option<Header> {
    Header::from_bytes(name, value).ok()
}

/// The CORS headers for a page that is itself on this machine.
fn sharing(request: &Request) -> Option<[Header; 3]> {
    let origin = request.headers().iter().find(|h| h.field.equiv("Origin"))?.value.as_str();
    let (_, place) = origin.split_once("://")?;
    let is_local = |host: &&str| {
        place.strip_prefix(*host).is_some_and(|port| port.is_empty() || port.starts_with(':'))
    };
    ["localhost", "127.0.0.1", "[::1]"].into_iter().find(is_local)?;
    Some([
        header("Access-Control-Allow-Origin", origin)?,
        header("Access-Control-Expose-Headers", "ETag")?,
        header("Vary", "Origin")?,
    ])
}

fn respond(root: &Path, request: &Request) -> Option<ResponseBox> {
    if !matches!(request.method(), Method::Get | Method::Head) {
        return Some(status(405, "Only GET and HEAD"));
    }
    let address = request.url().split('?').next()?;
    let relative = percent_decode_str(address).decode_utf8().ok()?;
    let mut path = root.join(relative.trim_start_matches('/'));
    let is_folder = path.is_dir();
    if is_folder {
        path.push("index.html");
    }
    let path = path.canonicalize().ok()?;
    if path.strip_prefix(root).ok()?.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
        return None;
    }
    if is_folder && !address.ends_with('/') {
        // The page's relative addresses need the slash.
        let location = format!("./{}/", address.rsplit('/').next()?);
        return Some(status(302, "").with_header(header("Location", &location)?));
    }

    let file = File::open(&path).ok()?;
    let about = file.metadata().ok()?;
    let modified = about.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let tag = format!("\"{}-{}\"", about.len(), modified.as_nanos());
    let unchanged =
        request.headers().iter().any(|h| h.field.equiv("If-None-Match") && h.value == *tag);
    let response = if unchanged { status(304, "") } else { Response::from_file(file).boxed() };
    Some(
        response
            // With a length, the page can show how far a download has come.
            .with_chunked_threshold(usize::MAX)
            .with_header(header(
                "Content-Type",
                mime_guess::from_path(&path).first_or_octet_stream().as_ref(),
            )?)
            .with_header(header("Cache-Control", "no-cache")?)
            .with_header(header("ETag", &tag)?),
    )
}
