//! The end of a run on a user's dialogues: the exported model, its report, and the embed snippet.

use std::path::Path;

use anyhow::Result;
use burn::tensor::Device;
use model_core::{Model, Role};

use super::checkpoint::{EXPORTED, REPORT, is_run};
use crate::corpus::{Corpus, Split};
use crate::decoding::Decode;
use crate::eval::{self, ControlArgs, JudgeArgs};
use crate::terminal::{note, print, table};
use crate::{embed, export, files, models};

/// Enough for samples and a rough figure, in a minute or two.
const REPLIES: usize = 100;

pub fn finish(folder: &Path, corpus: &Corpus, judge: Option<&Path>, device: &Device) -> Result<()> {
    let split = if corpus.has(Split::Test) { Split::Test } else { Split::Validation };
    note(format!("measuring it on the {split} dialogues"));
    let mut model =
        Model::from_bytes(&export::packed(&models::open_with_curve(folder, device)?)?, device)?;
    let is_generator = model.is(Role::Generator);
    let beside = folder.with_file_name("predictor");
    let has_same_acts = |path: &&Path| {
        models::open(path, device)
            .is_ok_and(|other| other.is(Role::Tagger) && other.card.acts.same_as(&model.card.acts))
    };
    let judge = judge.or_else(|| {
        Some(beside.as_path()).filter(|path| is_generator && is_run(path)).filter(has_same_acts)
    });

    let method = if model.card.base.is_some() { Decode::Rerank } else { Decode::Beam };
    let (control, judging) =
        (ControlArgs::brief(REPLIES, method), JudgeArgs { tagger: judge.map(Into::into) });
    model.card.figures = eval::measure(
        &model,
        corpus,
        split,
        &control,
        &judging,
        Some(&folder.join(REPORT)),
        device,
    )?;
    files::write_atomically(&folder.join(EXPORTED), &export::packed(&model)?)?;

    let chief = model.card.figures.iter().filter(|figure| {
        figure.dialogues == model.card.figures[0].dialogues
            && ["accuracy", "macro-F1", eval::PERPLEXITY].contains(&figure.measure.as_str())
    });
    let rows = chief.map(|figure| {
        let interval =
            figure.interval.map(|[low, high]| format!("{low:.1} to {high:.1}")).unwrap_or_default();
        vec![
            figure.task.clone(),
            figure.measure.clone(),
            format!("{:.1}", figure.value),
            interval,
            figure.items.to_string(),
        ]
    });
    let head = [
        format!("{split} dialogues"),
        "measure".into(),
        "value".into(),
        "95% interval".into(),
        "items".into(),
    ];
    let figures = table(&[head.into()].into_iter().chain(rows).collect::<Vec<_>>());

    let (runs, roles) = match judge {
        _ if !is_generator => (folder.display().to_string(), &Role::ALL[..2]),
        Some(judge) => (format!("{} {}", judge.display(), folder.display()), &Role::ALL[..]),
        None => (format!("PREDICTOR {}", folder.display()), &Role::ALL[..]),
    };
    let snippet = embed::snippet(roles, false);
    Ok(print(format!(
        "\n{figures}\nThe report: {}.html\nThe model for a page: {}\n\n\
         `actwise embed {runs} --serve` writes a page with this in it, and serves it:\n\n{snippet}\n",
        folder.join(REPORT).display(),
        folder.join(EXPORTED).display(),
    ))?)
}
