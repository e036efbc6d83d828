use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use crate::Scratch;

struct Server(Child, String);

impl Server {
    fn start(scratch: &Scratch, args: &[&str]) -> Self {
        let mut child = scratch.command(&[args, &["--port", "0"]].concat()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self(child, url.trim_start_matches("http://").trim_end_matches('/').into())
    }

    /// A raw request, since HTTP clients tidy `..` away.
    fn get(&self, path: &str, headers: &str) -> String {
        let (mut stream, mut response) = (TcpStream::connect(&self.1).unwrap(), Vec::new());
        write!(
            stream,
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n"
        )
        .unwrap();
        stream.read_to_end(&mut response).unwrap();
        String::from_utf8_lossy(&response[..response.len().min(1 << 16)]).into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn serves_the_folder_on_loopback_and_nothing_else() {
    let scratch = Scratch::new();
    for name in
        ["site/index.html", "site/a b/index.html", "site/engine.wasm", "site/.env", "private.txt"]
    {
        scratch.write(name, name);
    }
    let server = Server::start(&scratch, &["serve", "site"]);
    assert!(server.1.starts_with("127.0.0.1:"));
    assert!(server.get("/?backend=cpu", "").ends_with("\r\n\r\nsite/index.html"));
    assert!(server.get("/a%20b", "").contains("Location: ./a%20b/\r\n"));

    let wasm = server.get("/engine.wasm", "");
    assert!(
        wasm.contains("Content-Type: application/wasm\r\n")
            && wasm.contains("Content-Length: 16\r\n")
    );
    let tag = wasm.lines().find_map(|line| line.strip_prefix("ETag: ")).unwrap();
    assert!(
        server
            .get("/engine.wasm", &format!("If-None-Match: {tag}\r\n"))
            .starts_with("HTTP/1.1 304")
    );

    for path in ["/absent", "/.env", "/../private.txt", "/%2e%2e/private.txt"] {
        assert!(server.get(path, "").starts_with("HTTP/1.1 404"), "{path}");
    }
    let port = server.1.rsplit(':').next().unwrap();
    scratch.run(&["serve", "site", "--port", port], "").fails_with("try another --port");
    scratch.run(&["serve", "absent"], "").fails_with("absent is not a folder");
}

#[test]
fn with_no_checkout_it_serves_the_demo_that_is_built_in() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["serve"]);
    assert!(server.get("/", "").contains("<actwise-chat"));
    for file in [
        "actwise.js",
        "demo.js",
        "wasm/cpu_bg.wasm",
        "models/minilm.safetensors",
        "models/smollm.safetensors",
    ] {
        assert!(server.get(&format!("/{file}"), "").starts_with("HTTP/1.1 200"), "{file}");
    }
}
