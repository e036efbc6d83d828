//! Reading SwDA and MRDA, packed or not.

use actwise::corpus::download::{Archive, Source, fetch};
use actwise::corpus::{Corpus, Labels, Split};
use flate2::Compression;
use flate2::write::GzEncoder;
use model_core::Turn;

use crate::Scratch;
use crate::corpora::serve;

const CALL: &str = "A|Okay,|fo_o_fw_\"_by_bc\nA|do you fish?|qy\nB|No.|nn\n";

fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn read(scratch: &Scratch, path: &str, labels: Labels) -> Result<Vec<Vec<Turn>>, String> {
    let dialogues = Corpus::open(&scratch.path(path), &Default::default(), labels, false)
        .and_then(|all| all.read(Split::Test, None));
    dialogues.map_err(|error| format!("{error:#}"))
}

#[test]
fn swda_reads_alike_in_every_layout_with_tags_or_classes() {
    let scratch = Scratch::new();
    let files = [
        ("repo/swda_data/test/1.txt", CALL),
        ("repo/swda_data/test/._1.txt", "junk"),
        ("repo/README.txt", ""),
    ];
    scratch.write("packed/swda.tar.gz", archive(&files));
    scratch
        .write("repo/swda_data/test/1.txt", format!("\u{feff}{}\r\n", CALL.replace('\n', "\r\n")));
    for (labels, acts) in [
        (Labels::Acts, ["other", "yes-no-question", "no-answer"]),
        (Labels::Classes, ["other", "question", "no-or-apology"]),
    ] {
        let said = [("A", "Okay,"), ("A", "do you fish?"), ("B", "No.")].into_iter().zip(acts);
        let expected = [Vec::from_iter(
            said.map(|((speaker, text), act)| Turn::new(speaker, text, Some(act))),
        )];
        for path in ["packed", "packed/swda.tar.gz", "repo", "repo/swda_data"] {
            assert_eq!(read(&scratch, path, labels).unwrap(), expected, "{path}");
        }
    }
}

#[test]
fn mrda_has_its_basic_tags_and_bad_lines_are_named() {
    let scratch = Scratch::new();
    let read = |text: &str, labels| {
        scratch.write("mrda/test/B1.txt", text);
        read(&scratch, "mrda", labels)
    };
    let line = "mn015|okay.|F|fg|fg\n";
    assert_eq!(
        read(line, Labels::Acts).unwrap(),
        [[Turn::new("mn015", "okay.", Some("floor-grabber"))]]
    );
    for (text, labels, cause) in [
        (line.to_string(), Labels::Classes, "only SwDA has classes"),
        (
            format!("{line}me|a|b|S|s|s"),
            Labels::Acts,
            "test/B1.txt, line 2: it has 6 fields, not 5",
        ),
        (format!("{line}me|so|Z|s|s"), Labels::Acts, "line 2: unknown tag \"Z\""),
    ] {
        let error = read(&text, labels).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    scratch
        .run(&["eval", "judge", "--data", "mrda"], "")
        .fails_with("not trained on this corpus's acts");
}

#[test]
fn a_download_is_kept_only_if_its_conversations_are_right() {
    let packed = |text| archive(&[("repo-abc/swda_data/test/1.txt", text)]);
    let (url, _) = serve(vec![(200, packed("A|Hi.|fp\n")), (200, packed(CALL))]);
    let digest = actwise::sha256(CALL.as_bytes());
    let archives = [Archive { name: "abc.tar.gz", files: &[("test", &digest)] }];
    let (source, scratch) =
        (Source { name: "toy", url: &url, terms: "", archives: &archives }, Scratch::new());
    let download = || fetch(&source, None, &scratch.path("cache"));
    assert!(format!("{:#}", download().unwrap_err()).contains("test has SHA-256"));
    download().unwrap();
    assert_eq!(read(&scratch, "cache/toy", Labels::Acts).unwrap()[0].len(), 3);
}
