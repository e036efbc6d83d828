//! Which replies are written to measure a generator, and how they are decoded.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use burn::tensor::Device;
use model_core::decode::{Method, Settings};
use model_core::{Engine, Model, ReplyOptions, Role, Suggestions, Turn};
use pollster::block_on;

use super::control::{self, Asked, Control, words};
use super::outcomes::Task;
use super::vectors::Vectors;
use crate::corpus::Dialogues;
use crate::decoding::Decode;
use crate::models;

/// Every emotion is asked for on this many items at most.
const EMOTION_ITEMS: usize = 500;

#[derive(Default, clap::Args)]
pub struct ControlArgs {
    /// Measure control under this decoding; may be repeated
    #[arg(long, value_enum)]
    decode: Vec<Decode>,
    /// Measure control with this much guidance; 0 decodes as the paper does
    #[arg(long, value_name = "G", default_value_t = 0.0)]
    guidance: f32,
    /// Measure control on this many items, drawn with a fixed seed [default: all]
    #[arg(long, value_name = "N")]
    items: Option<usize>,
    /// Also measure control with every act asked for, on this many items
    #[arg(long, value_name = "N")]
    every_act: Option<usize>,
    /// The tagger that reranks; never the judge [default: the built-in minilm]
    #[arg(long, value_name = "M")]
    reranker: Option<PathBuf>,
    /// Word vectors in fastText's or GloVe's text format, for the three embedding measures
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
    /// A tagger of emotions, to measure control under every emotion too
    #[arg(long, value_name = "M")]
    emotion_judge: Option<PathBuf>,
}

impl ControlArgs {
    /// On `items` replies, decoded only as `method` says.
    pub fn brief(items: usize, method: Decode) -> Self {
        Self { decode: vec![method], items: Some(items), ..Self::default() }
    }

    /// Each way of decoding to measure, with its task's name.
    fn settings(&self, generator: &Model) -> Vec<(String, Settings)> {
        let (guidance, own) = (self.guidance, ReplyOptions::default().settings(generator));
        let methods = match own.method {
            _ if !self.decode.is_empty() => {
                self.decode.iter().map(|&decode| decode.into()).collect()
            }
            Method::Rerank => vec![Method::Rerank],
            _ => vec![Method::Greedy, Method::Sample, Method::Beam],
        };
        let named = |method| {
            let mut name = format!("control, {method:?}").to_lowercase();
            if guidance != 0.0 {
                name += &format!(", guidance {guidance}");
            }
            let options = ReplyOptions {
                decode: Some(method),
                guidance: Some(guidance),
                ..ReplyOptions::default()
            };
            let settings = options.settings(generator);
            let as_in_paper = Settings { temperature: 1.0, filter: false, ..settings.clone() };
            (name, if method == Method::Rerank { settings } else { as_in_paper })
        };
        methods.into_iter().map(named).collect()
    }

    /// Refuses at once what would otherwise fail after the replies are written.
    pub fn check(&self) -> Result<()> {
        let missing = self.vectors.as_ref().filter(|path| !path.is_file());
        missing.map_or(Ok(()), |path| bail!("--vectors: there is no file {}", path.display()))
    }

    /// Control of the reference replies' acts.
    pub fn control<'a>(&self, judge: &'a Model, dialogues: &'a Dialogues) -> Control<'a> {
        let items = control::items(dialogues, self.items);
        Control { judge, dialogues, items, asked: Asked::Reference }
    }

    pub fn tasks(
        &self,
        generator: &Model,
        judge: &Model,
        dialogues: &Dialogues,
        device: &Device,
    ) -> Result<Vec<Task>> {
        let emotion_judge =
            self.emotion_judge.as_ref().map(|path| open_tagger(path, device)).transpose()?;
        for emotion in emotion_judge.iter().flat_map(|judge| judge.card.acts.names()) {
            generator.card.emotion(&emotion)?;
        }
        let mut tasks = Vec::new();
        for (name, settings) in self.settings(generator) {
            let engine = &self.engine(generator, judge, settings.method, device)?;
            let write = |histories: &[&[Turn]],
                         requests: &[(usize, &str)],
                         emotion: Option<&str>| {
                let settings = Settings { emotion: emotion.map(Into::into), ..settings.clone() };
                let replies =
                    block_on(Suggestions::begin(engine, histories, requests, &settings)?.finish())?;
                Ok(replies.into_iter().map(|reply| reply.text).collect())
            };
            tasks.push(self.control(judge, dialogues).measure(name.clone(), &write)?);
            if self.every_act.is_some() {
                let items = control::items(dialogues, self.every_act);
                let control = Control { judge, dialogues, items, asked: Asked::EveryAct };
                tasks.push(control.measure(format!("{name}, every act"), &write)?);
            }
            if let Some(judge) = &emotion_judge {
                let items = control::items(
                    dialogues,
                    Some(self.items.unwrap_or(usize::MAX).min(EMOTION_ITEMS)),
                );
                let control = Control { judge, dialogues, items, asked: Asked::EveryEmotion };
                tasks.push(control.measure(format!("{name}, every emotion"), &write)?);
            }
        }
        Ok(tasks)
    }

    /// The generator, and the tagger that reranks for it.
    fn engine(
        &self,
        generator: &Model,
        judge: &Model,
        method: Method,
        device: &Device,
    ) -> Result<Engine> {
        let mut engine = Engine::default();
        engine.add(generator.clone())?;
        if method == Method::Rerank {
            if let Some(path) = &self.reranker {
                engine.add(open_tagger(path, device)?)?;
            }
            models::fill_roles(&mut engine, &[Role::Tagger], device)?;
            let same =
                engine.model(Role::Tagger).is_ok_and(|tagger| tagger.card.name == judge.card.name);
            ensure!(
                !same,
                "{} may not judge replies that it chose; give another --judge or --reranker",
                judge.card.name
            );
        }
        Ok(engine)
    }

    /// Gives the embedding measures to those of `tasks` that have one reply for each reference.
    pub fn add_likeness(&self, tasks: Vec<&mut Task>, dialogues: &Dialogues) -> Result<()> {
        let mut tasks: Vec<_> =
            tasks.into_iter().filter(|task| task.asked == Some(Asked::Reference)).collect();
        let Some(path) = self.vectors.as_ref().filter(|_| !tasks.is_empty()) else { return Ok(()) };
        let mut references = vec![Vec::new(); dialogues.len()];
        for (dialogue, at) in control::items(dialogues, self.items) {
            references[dialogue].push(words(&dialogues[dialogue][at].text));
        }
        let replies = tasks.iter().flat_map(|task| &task.outcomes).map(|outcome| &outcome.replies);
        let wanted = replies.chain(&references).flatten().flatten().map(String::as_str).collect();
        let vectors = Vectors::read(path, &wanted)?;
        for (outcome, references) in
            tasks.iter_mut().flat_map(|task| task.outcomes.iter_mut().zip(&references))
        {
            let pairs = outcome.replies.iter().zip(references);
            outcome.likeness =
                pairs.filter_map(|(reply, reference)| vectors.likeness(reply, reference)).collect();
        }
        Ok(())
    }
}

pub fn open_tagger(path: &Path, device: &Device) -> Result<Model> {
    let tagger = models::open(path, device)?;
    ensure!(tagger.is(Role::Tagger), "{} is not a tagger", path.display());
    Ok(tagger)
}
