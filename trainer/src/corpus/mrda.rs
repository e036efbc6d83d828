//! The ICSI Meeting Recorder Dialog Act Corpus: meetings, with their five basic tags.

use super::download::{Archive, Source};
use super::transcripts::Scheme;

pub const SCHEME: Scheme = Scheme {
    source: Source {
        name: "mrda",
        url: "https://github.com/NathanDuran/MRDA-Corpus/archive",
        terms: "The licence of this copy of MRDA (Shriberg et al. 2004) is not confirmed: check it before you publish a model.",
        archives: &[Archive {
            name: "58006b32d4e36ca518e365899924cd56035466a2.tar.gz",
            files: &[
                ("train", "f231469dfdadb8397b1059b7e4f579d1d2c1673be9e76f24abeeb61a4dab73d6"),
                ("val", "cfec091784a28fa572df204d1ec6f7d1029ab0d3610b6a37a386aca45e7de131"),
                ("test", "f06317f38e40b0e6b224623d8bcd79a429eda7b17a93e09647a328402b6e06c7"),
            ],
        }],
    },
    credit: [
        "ICSI Meeting Recorder Dialog Act Corpus",
        "Shriberg et al. (2004), as cleaned by Nathan Duran",
        "not confirmed",
    ],
    fields: 5,
    tags: &[
        ("S", "statement", "States, answers or proposes something."),
        ("B", "backchannel", "Shows that the speaker is listening."),
        ("D", "disruption", "Is broken off, interrupted or unclear."),
        ("F", "floor-grabber", "Takes or holds the floor."),
        ("Q", "question", "Asks something."),
    ],
    classes: &[],
};
