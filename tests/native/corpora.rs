//! Downloading a corpus from a loopback server, and reading DailyDialog's layouts.

use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use actwise::corpus::download::{Archive, Source, fetch};
use zip::write::SimpleFileOptions;

use crate::Scratch;

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Answers requests with `responses`, one each. Returns its address and the paths asked for.
pub fn serve(responses: Vec<(u16, Vec<u8>)>) -> (String, Arc<Mutex<Vec<String>>>) {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let (address, asked) =
        (format!("http://{}", server.server_addr()), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&asked);
    std::thread::spawn(move || {
        for ((status, body), request) in responses.into_iter().zip(server.incoming_requests()) {
            log.lock().unwrap().push(request.url().into());
            request.respond(tiny_http::Response::from_data(body).with_status_code(status)).unwrap();
        }
    });
    (address, asked)
}

#[test]
fn a_corpus_is_verified_cached_and_mended() {
    let good = zip(&[("any/folder/a.txt", "right")]);
    let (url, asked) = serve(vec![
        (404, Vec::new()),
        (200, good[..good.len() - 30].to_vec()),
        (200, zip(&[("a.txt", "wrong")])),
        (200, good.clone()),
        (200, good.clone()),
    ]);
    let digest = "27042f4e6eca7d0b2a7ee4026df2ecfa51d3339e6d122aa099118ecd8563bad9";
    let archives = [Archive { name: "a.zip", files: &[("a.txt", digest)] }];
    let (source, scratch) =
        (Source { name: "toy", url: &url, terms: "", archives: &archives }, Scratch::new());
    let download = || fetch(&source, None, &scratch.path("cache"));

    for cause in ["404", "not the expected file", "a.txt has SHA-256"] {
        let error = format!("{:#}", download().unwrap_err());
        assert!(error.contains(cause), "{error}");
        assert!(!scratch.path("cache/toy/a.zip").exists());
    }
    assert_eq!(download().unwrap(), scratch.path("cache/toy"));
    download().unwrap();
    assert_eq!(*asked.lock().unwrap(), ["/a.zip"; 4]);

    scratch.write("cache/toy/a.zip", "rotten");
    download().unwrap();
    assert_eq!(scratch.read("cache/toy/a.zip"), good);
}

#[test]
fn the_data_command_shows_progress_and_refuses_a_mirror_with_other_text() {
    let (url, asked) = serve(vec![(200, zip(&[("dialogues_train.txt", "Hi . __eou__")]))]);
    let ran = Scratch::new().run(&["data", "dailydialog", "--from", &format!("{url}/mirror/")], "");
    ran.fails_with("dialogues_train.txt has SHA-256");
    assert!(
        ran.stderr().contains("CC BY-NC-SA") && ran.stderr().contains("downloading train.zip: ")
    );
    assert_eq!(*asked.lock().unwrap(), ["/mirror/train.zip"]);
}

#[test]
fn eval_reads_dailydialog_zipped_or_not_and_tells_leaks_apart() {
    let seen = "Where do you live now ? __eou__ I live in London now . __eou__\n";
    let test =
        format!("{seen}What ’ s your name ? __eou__ Tom . __eou__ Where are you from ? __eou__\n");
    let scratch = Scratch::new();
    // The last label is wrong on purpose.
    for (split, texts, acts) in [("train", seen, "2 1\n"), ("test", &test, "2 1\n2 1 4\n")] {
        let names = [
            format!("{split}/dialogues_{split}.txt"),
            format!("{split}/dialogues_act_{split}.txt"),
        ];
        let files = [(names[0].as_str(), texts), (&names[1], acts)];
        scratch.write(&format!("zipped/{split}.zip"), zip(&files));
        files
            .iter()
            .for_each(|(name, text)| scratch.write(&format!("unpacked/dailydialog/{name}"), text));
    }
    for folder in ["zipped", "unpacked"] {
        let ran = scratch.run(&["eval", "judge", "--data", folder, "--format", "csv"], "");
        let accuracies: Vec<_> = ran
            .stdout()
            .lines()
            .filter(|line| line.starts_with("tag,") && line.contains("accuracy"))
            .map(|line| line.rsplitn(4, ',').last().unwrap())
            .collect();
        assert_eq!(
            accuracies,
            [
                r#"tag,"test, official",5,accuracy,80.00"#,
                r#"tag,"test, unleaked",3,accuracy,66.67"#
            ]
        );
    }
}
