use burn::prelude::*;
use model_core::file::{self, Precision};
use model_core::{Error, Incoming, Model};
use rand::RngExt;
use serde_json::{Value, json};

use crate::{KINDS, assert_close, rng, tiny};

fn open(bytes: &[u8]) -> model_core::Result<Model> {
    Model::from_bytes(bytes, &Device::flex())
}

fn refusal(bytes: &[u8]) -> String {
    open(bytes).err().expect("the file is refused").to_string()
}

/// The tiny judge's file, with its card or tensors changed.
fn edited(edit: impl FnOnce(&mut Value, &mut model_core::parameters::Tensors)) -> Vec<u8> {
    let model = tiny("judge");
    let (mut card, mut tensors) =
        (serde_json::to_value(&model.card).unwrap(), model.network.weights());
    edit(&mut card, &mut tensors);
    file::write(&card, tensors, Precision::F32).unwrap()
}

fn saved(model: &Model, precision: Precision) -> Vec<u8> {
    file::write(&model.card, model.network.weights(), precision).unwrap()
}

#[test]
fn a_model_survives_a_round_trip() {
    for model in KINDS.map(tiny) {
        for (precision, tolerance) in [(Precision::F32, 0.0), (Precision::F16, 5e-4)] {
            let bytes = saved(&model, precision);
            let opened = open(&bytes).unwrap();
            assert_eq!(saved(&opened, precision), bytes);
            for (before, after) in
                model.network.weights().values().zip(opened.network.weights().values())
            {
                assert_close(after.as_slice().unwrap(), before.as_slice().unwrap(), tolerance);
            }
        }
    }
}

#[test]
fn a_file_opens_alike_however_its_bytes_arrive() {
    let (mut rng, bytes) = (rng(4), saved(&tiny("ncm"), Precision::F32));
    for most in [1, 7, 300, 5000] {
        let (mut incoming, mut rest) = (Incoming::new(&Device::flex()), &bytes[..]);
        while !rest.is_empty() {
            let count = rng.random_range(0..=most).min(rest.len());
            incoming.push(rest.split_off(..count).unwrap()).unwrap();
        }
        assert_eq!(saved(&incoming.finish().unwrap(), Precision::F32), bytes);
    }
    assert!(matches!(open(&[&bytes[..], &[0]].concat()), Err(Error::Truncated)));
}

#[test]
fn every_truncation_is_named_as_one() {
    let bytes = saved(&tiny("judge"), Precision::F16);
    for length in 9..bytes.len() {
        assert!(matches!(open(&bytes[..length]), Err(Error::Truncated)), "{length} bytes");
    }
}

#[test]
fn foreign_files_are_named_as_such() {
    let other = safetensors::serialize(Vec::<(&str, safetensors::tensor::TensorView)>::new(), None)
        .unwrap();
    for bytes in [&b""[..], b"abc", b"<!doctype html><title>Not found</title>", &other] {
        assert!(refusal(bytes).starts_with("not an Actwise model file"), "{bytes:?}");
    }
}

#[test]
fn a_newer_version_asks_for_an_upgrade_whatever_else_changed() {
    let metadata =
        [("actwise".to_string(), json!({"format_version": 2, "novel": true}).to_string())];
    let bytes = safetensors::serialize(
        Vec::<(&str, safetensors::tensor::TensorView)>::new(),
        Some(metadata.into()),
    );
    assert!(
        refusal(&bytes.unwrap())
            .ends_with("version 2, and this Actwise reads up to version 1; upgrade Actwise")
    );
}

#[test]
fn weights_must_fit_the_card() {
    assert!(
        refusal(&edited(|_, tensors| drop(tensors.remove("dense.bias"))))
            .ends_with("dense.bias is missing")
    );
    let extra = edited(|_, tensors| drop(tensors.insert("extra".into(), [1f32].into())));
    assert!(refusal(&extra).ends_with(r#"tensor "extra" is not the model's"#));
    // Refused by shape, before gigabytes are allocated.
    assert!(
        refusal(&edited(|card, _| card["architecture"]["hidden"] = 16_000.into()))
            .contains("has shape")
    );
    assert!(
        refusal(&edited(|card, _| card["architecture"]["layers"] = u32::MAX.into()))
            .contains("from 1 to 32")
    );
}

#[test]
fn numbers_that_are_not_finite_are_neither_read_nor_written() {
    let mut bytes = edited(|_, _| ());
    bytes.last_chunk_mut::<4>().unwrap().copy_from_slice(&f32::NAN.to_le_bytes());
    assert!(refusal(&bytes).ends_with("not finite"));
    let beyond_half = [("w".to_string(), TensorData::from([1e6f32]))];
    assert!(file::write(&json!({}), beyond_half.into(), Precision::F16).is_err());
}

#[test]
fn a_damaged_header_is_refused_or_still_works() {
    let (mut rng, turns) = (rng(2), [crate::dialogue(3, 1)]);
    let bytes = saved(&tiny("judge"), Precision::F16);
    let header = 8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    let mut refused = 0;
    for _ in 0..2000 {
        let mut bytes = bytes.clone();
        bytes[rng.random_range(0..header)] = b"019-\"a,{ "[rng.random_range(0..9)];
        match open(&bytes).map(|model| pollster::block_on(model.tag(&turns))) {
            Ok(Ok(tags)) => assert_eq!(tags[0].len(), 3),
            _ => refused += 1,
        }
    }
    assert!((1000..2000).contains(&refused), "{refused} refused");
}
