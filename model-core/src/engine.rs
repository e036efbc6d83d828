//! Tag, predict and reply: what the command line and the page offer.

use serde::{Deserialize, Serialize};

use crate::decode::{Replies, Settings};
use crate::{Acts, Distribution, Error, Model, Result, Role, Turn};

#[derive(Debug, Serialize)]
pub struct TaggedTurn {
    pub speaker: String,
    pub text: String,
    /// The tagger's own answer, whatever act the turn came with.
    pub act: String,
    /// The act that the turn came with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given: Option<String>,
    pub probs: Distribution,
    /// The act of the following turn, when there is a predictor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Distribution>,
}

#[derive(Debug, Serialize)]
pub struct Prediction {
    pub act: String,
    pub probs: Distribution,
}

#[derive(Debug, Serialize)]
pub struct Reply {
    pub act: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct ReplyOptions {
    /// Every act, when empty.
    #[serde(default)]
    pub acts: Vec<String>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// Models that share a set of acts. Each role falls to the first model that can fill it.
#[derive(Clone, Default)]
pub struct Engine {
    models: Vec<Model>,
}

impl Engine {
    pub fn add(&mut self, model: Model) -> Result<()> {
        if let Some(acts) = self.acts().filter(|acts| !acts.same_as(&model.card.acts)) {
            return Err(Error::DifferentActs(acts.names(), model.card.acts.names()));
        }
        self.models.push(model);
        Ok(())
    }

    /// None until a model is added.
    pub fn acts(&self) -> Option<&Acts> {
        self.models.first().map(|model| &model.card.acts)
    }

    pub fn model(&self, role: Role) -> Result<&Model> {
        self.models.iter().find(|model| model.is(role)).ok_or(Error::MissingRole(role))
    }

    /// Refuses a dialogue with no turns or an unknown act.
    pub fn check(&self, turns: &[Turn]) -> Result<()> {
        if turns.is_empty() {
            return Err(Error::NoTurns);
        }
        self.acts().map_or(Ok(()), |acts| turns.iter().try_for_each(|turn| acts.of(turn).map(drop)))
    }

    pub async fn tag(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<TaggedTurn>>> {
        let tagger = self.model(Role::Tagger)?;
        let tags = tagger.tag(dialogues).await?;
        let next = match self.model(Role::Predictor) {
            Ok(predictor) => predictor.predict(&labelled(tagger, dialogues, &tags)?).await?,
            Err(_) => Vec::new(),
        };
        let mut next = next.into_iter().flatten();
        let acts = &tagger.card.acts;
        let mut tagged = |(turn, probs): (&Turn, Distribution)| {
            Ok(TaggedTurn {
                speaker: turn.speaker.clone(),
                text: turn.text.clone(),
                act: probs.best().0.into(),
                given: acts.of(turn)?.map(|act| acts.name(act).into()),
                probs,
                next: next.next(),
            })
        };
        let dialogues = dialogues.iter().zip(tags);
        dialogues
            .map(|(turns, tags)| turns.as_ref().iter().zip(tags).map(&mut tagged).collect())
            .collect()
    }

    /// The act of the turn after each dialogue's last. Past acts come from the turns where they
    /// are given, else from the tagger.
    pub async fn predict(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Prediction>> {
        let predictor = self.model(Role::Predictor)?;
        dialogues.iter().try_for_each(|turns| self.check(turns.as_ref()))?;
        let tagger = self.model(Role::Tagger);
        // The predictor's earliest turn needs its own history to be tagged, or at least the
        // speaker before it.
        let reach = predictor.window() + tagger.as_ref().map_or(1, |tagger| tagger.window());
        let latest: Vec<_> = (dialogues.iter().map(AsRef::as_ref))
            .map(|turns| &turns[turns.len().saturating_sub(reach)..])
            .collect();
        let next = match tagger {
            Ok(tagger) => {
                predictor.predict(&labelled(tagger, &latest, &tagger.tag(&latest).await?)?).await?
            }
            Err(_) => predictor.predict(&latest).await?,
        };
        let last = next.into_iter().filter_map(|mut turns| turns.pop());
        Ok(last.map(|probs| Prediction { act: probs.best().0.into(), probs }).collect())
    }

    /// The acts that `options` asks for, as the generator names them.
    pub fn reply_acts(&self, options: &ReplyOptions) -> Result<Vec<String>> {
        let acts = &self.model(Role::Generator)?.card.acts;
        if options.acts.is_empty() {
            return Ok(acts.names());
        }
        options.acts.iter().map(|name| Ok(acts.name(acts.index(name)?).into())).collect()
    }

    /// Begins a reply to each dialogue under each of [`Engine::reply_acts`], dialogue by dialogue.
    /// There is at least one dialogue.
    pub fn begin_replies(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
        options: &ReplyOptions,
    ) -> Result<Replies> {
        let generator = self.model(Role::Generator)?;
        dialogues.iter().try_for_each(|turns| self.check(turns.as_ref()))?;
        let acts = self.reply_acts(options)?;
        let acts: Vec<_> =
            acts.iter().map(|name| generator.card.acts.index(name)).collect::<Result<_>>()?;
        let requests: Vec<_> = (0..dialogues.len())
            .flat_map(|dialogue| acts.iter().map(move |&act| (dialogue, act)))
            .collect();
        generator.begin_replies(dialogues, &requests, &options.settings)
    }

    pub async fn reply(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
        options: &ReplyOptions,
    ) -> Result<Vec<Vec<Reply>>> {
        let acts = self.reply_acts(options)?;
        let mut replies = Vec::new();
        // Some 64 replies at a time keep the matrix products efficient and the logits small.
        for group in dialogues.chunks(64usize.div_ceil(acts.len())) {
            let texts = self.begin_replies(group, options)?.finish().await?;
            replies.extend(texts.chunks(acts.len()).map(|texts| Reply::pair(&acts, texts)));
        }
        Ok(replies)
    }
}

impl Reply {
    pub fn pair(acts: &[String], texts: &[String]) -> Vec<Self> {
        acts.iter()
            .zip(texts)
            .map(|(act, text)| Self { act: act.clone(), text: text.clone() })
            .collect()
    }
}

/// The dialogues with the tagger's act on every turn that came with none.
fn labelled(
    tagger: &Model,
    dialogues: &[impl AsRef<[Turn]>],
    tags: &[Vec<Distribution>],
) -> Result<Vec<Vec<Turn>>> {
    let acts = &tagger.card.acts;
    let label = |(turn, tag): (&Turn, &Distribution)| {
        let act = acts.of(turn)?.unwrap_or_else(|| tag.best_index());
        Ok(Turn::new(&turn.speaker, &turn.text, Some(acts.name(act))))
    };
    dialogues
        .iter()
        .zip(tags)
        .map(|(turns, tags)| turns.as_ref().iter().zip(tags).map(label).collect())
        .collect()
}
