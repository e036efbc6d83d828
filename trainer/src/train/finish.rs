//! The end of a run on a user's dialogues: the exported model, its report, and the embed snippet.

use std::path::{Path, PathBuf};

use anyhow::Result;
use burn::tensor::Device;
use model_core::{Model, Role};

use super::checkpoint::{EXPORTED, REPORT, is_run};
use crate::corpus::{Corpus, Split};
use crate::decoding::Decode;
use crate::embed::Cast;
use crate::eval::{self, ControlArgs, JudgeArgs};
use crate::terminal::{note, print, table};
use crate::{export, files, models};

/// Enough for samples and a rough figure, in a minute or two.
const REPLIES: usize = 100;

/// The runs that are looked for beside one whose model cannot tag.
const TAGGERS: [&str; 3] = ["predictor", "predictor-multilingual", "scratch-tagger"];

pub fn finish(folder: &Path, corpus: &Corpus, judge: Option<&Path>, device: &Device) -> Result<()> {
    let test = corpus.has(Split::Test).then(|| corpus.read(Split::Test, None)).transpose()?;
    let is_labelled = test.iter().flatten().flatten().any(|turn| turn.act.is_some());
    let split = if is_labelled { Split::Test } else { Split::Validation };
    note(format!("measuring it on the {split} dialogues"));
    let mut model =
        Model::from_bytes(&export::packed(&models::open_with_curve(folder, device)?)?, device)?;
    let tagger = |path: PathBuf| Some((eval::open_tagger(&path, device).ok()?, path));
    let beside = TAGGERS.iter().map(|name| folder.with_file_name(name)).filter(|path| is_run(path));
    let judge = match judge {
        _ if model.is(Role::Tagger) => None,
        Some(path) => tagger(path.into()),
        None => {
            beside.filter_map(tagger).find(|(judge, _)| judge.card.acts.same_as(&model.card.acts))
        }
    };

    let method = if model.card.base.is_some() { Decode::Rerank } else { Decode::Beam };
    let (control, judging) = (
        ControlArgs::brief(REPLIES, method),
        JudgeArgs { tagger: judge.as_ref().map(|(_, path)| path.clone()) },
    );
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

    let (mut cast, mut runs) = (Cast::default(), String::new());
    for (model, run) in
        judge.iter().map(|(judge, path)| (judge, path.as_path())).chain([(&model, folder)])
    {
        cast.add(model);
        runs += &format!(" {}", run.display());
    }
    let page = if cast.is_whole() {
        format!(
            "`actwise embed{runs} --serve` writes a page with this in it, and serves it:\n\n{}",
            cast.snippet()
        )
    } else {
        format!(
            "A page also needs a tagger with these acts. After `actwise train predictor` on the same \
             dialogues,\n`actwise embed runs/predictor{runs} --serve` writes one, and prints its snippet."
        )
    };
    let [report, exported] = [REPORT, EXPORTED].map(|name| folder.join(name).display().to_string());
    Ok(print(format!(
        "\n{figures}\nThe report: {report}.html\nThe model for a page: {exported}\n\n{page}\n"
    ))?)
}
