//! Seeded properties of the readers, the tokenisers and the model file.

use actwise_fuzz::{TARGETS, rows, workbook};
use model_core::Turn;
use model_core::file::{self, Precision};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::Value;

const AWKWARD: [&str; 16] =
    ["a", "Yes", " ", ",", ";", "\t", "|", "\"", "\n", ":", "é", "你好", "🙂", "<b>&", "7", "text"];

fn mutated(mut bytes: Vec<u8>, rng: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    for _ in 0..rng.random_range(1..4) {
        // Mostly near the start, where a model file has its sizes.
        let reach = *[600, 6000, usize::MAX].choose(rng).unwrap();
        let at = rng.random_range(0..=bytes.len().min(reach));
        let end = bytes.len().min(at + rng.random_range(0..3));
        let others: Vec<u8> = match rng.random_range(0..4) {
            0 => AWKWARD.choose(rng).unwrap().bytes().collect(),
            1 => (at..end).map(|_| rng.random_range(b'0'..=b'9')).collect(),
            _ => (at..end).map(|_| rng.random()).collect(),
        };
        bytes.splice(at..end, others);
    }
    bytes
}

#[test]
fn each_fuzz_target_takes_its_seeds_and_survives_their_mutations() {
    for target in TARGETS {
        let (seeds, rng) = ((target.seeds)(), &mut Xoshiro256PlusPlus::seed_from_u64(1));
        assert!(seeds.iter().all(|seed| (target.check)(seed)), "{}", target.name);
        let taken = (0..1500)
            .filter(|_| (target.check)(&mutated(seeds.choose(rng).unwrap().clone(), rng)))
            .count();
        assert!((1..1500).contains(&taken), "{} took {taken} of 1500", target.name);
    }
}

#[test]
fn any_table_reads_back_as_it_was_written_however_it_is_saved() {
    for seed in 0..300 {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let text = |rng: &mut Xoshiro256PlusPlus| {
            let text: String =
                (0..rng.random_range(0..6)).map(|_| *AWKWARD.choose(rng).unwrap()).collect();
            text.trim().to_string()
        };
        let said: Vec<_> = (0..rng.random_range(1..12))
            .map(|_| {
                [
                    rng.random_range(1..4).to_string(),
                    format!("A{}", text(rng)),
                    text(rng),
                    text(rng),
                ]
            })
            .collect();
        let mut order = [0, 1, 2, 3];
        order.shuffle(rng);
        let header = ["Dialogue", "SPEAKER", "text", "Act"].map(String::from);
        let table: Vec<_> = [&header]
            .into_iter()
            .chain(&said)
            .map(|row| order.map(|at| row[at].as_str()).to_vec())
            .collect();

        let mut writer = csv::WriterBuilder::new();
        writer.delimiter(*b",;\t|".choose(rng).unwrap());
        writer.quote_style(
            *[csv::QuoteStyle::Always, csv::QuoteStyle::Necessary].choose(rng).unwrap(),
        );
        let mut writer = writer.from_writer(
            ["", "Exported today\n\n", "sep=;\n"].choose(rng).unwrap().as_bytes().to_vec(),
        );
        table.iter().for_each(|row| writer.write_record(row).unwrap());
        let saved = String::from_utf8(writer.into_inner().unwrap())
            .unwrap()
            .replace('\n', ["\n", "\r\n", "\r"].choose(rng).unwrap());
        let marked = format!("\u{feff}{saved}");
        let files = [
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into_bytes(),
            saved.clone().into_bytes(),
            workbook::of_sheets(&[("Chats", &workbook::rows(&table))]),
        ];
        let expected: Vec<_> = (said.iter())
            .map(|[id, speaker, text, act]| {
                (
                    id.as_str().into(),
                    Turn::new(speaker, text, Some(act.as_str()).filter(|act| !act.is_empty())),
                )
            })
            .collect();
        for file in files {
            let found = rows(&file, None).unwrap_or_else(|error| panic!("{error} in {saved:?}"));
            let found: Vec<(Value, _)> =
                found.into_iter().map(|row| ((*row.id).clone(), row.turn)).collect();
            assert_eq!(found, expected, "{saved:?}");
        }
    }
}

#[test]
fn no_size_that_a_model_file_declares_can_crash_or_stall_it() {
    fn numbers(value: &Value, path: String) -> Vec<String> {
        match value {
            Value::Number(_) => vec![path],
            Value::Array(all) => (0..)
                .zip(all)
                .flat_map(|(at, one): (usize, _)| numbers(one, format!("{path}/{at}")))
                .collect(),
            Value::Object(all) => {
                all.iter().flat_map(|(key, one)| numbers(one, format!("{path}/{key}"))).collect()
            }
            _ => Vec::new(),
        }
    }
    let target = TARGETS.iter().find(|target| target.name == "model-file").unwrap();
    for seed in (target.seeds)() {
        let (card, tensors) = file::read::<Value>(&seed).unwrap();
        let mut refused = 0;
        for path in numbers(&card["architecture"], "/architecture".into()) {
            for size in [0, 1, 2, 3, 32, 16_384, 1 << 20, 1 << 40, u64::MAX] {
                let mut card = card.clone();
                card.as_object_mut().unwrap().remove("format_version");
                *card.pointer_mut(&path).unwrap() = size.into();
                refused += usize::from(!(target.check)(
                    &file::write(&card, tensors.clone(), Precision::F32).unwrap(),
                ));
            }
        }
        assert!(refused > 30, "{refused}");
    }
}
