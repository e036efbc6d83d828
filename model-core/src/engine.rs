//! Tag, predict and reply: what the command line and the page offer.

use serde::Serialize;

use crate::{
    Acts, Attended, Distribution, Error, Model, Reply, ReplyOptions, Result, Role, Suggestions,
    Turn,
};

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
    /// Whether the turn is mostly outside the tagger's vocabulary. Both distributions are then
    /// nearly even.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfamiliar: bool,
}

#[derive(Debug, Serialize)]
pub struct Prediction {
    pub act: String,
    pub probs: Distribution,
    /// The same of the last turn and the predictor.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfamiliar: bool,
}

/// A model for each role, all with one set of acts.
#[derive(Clone, Default)]
pub struct Engine {
    models: Vec<(Role, Model)>,
}

impl Engine {
    /// Gives `model` each role that it can fill, and that no earlier model has.
    pub fn add(&mut self, model: Model) -> Result<()> {
        self.add_as(&Role::ALL, model)
    }

    /// Like [`Engine::add`], but for some roles only.
    pub fn add_as(&mut self, roles: &[Role], model: Model) -> Result<()> {
        self.check_acts(&model.card.acts)?;
        for &role in roles {
            if model.is(role) && self.model(role).is_err() {
                self.models.push((role, model.clone()));
            }
        }
        Ok(())
    }

    /// Refuses acts other than its own.
    pub fn check_acts(&self, others: &Acts) -> Result<()> {
        let different = self.acts().filter(|acts| !acts.same_as(others));
        different.map_or(Ok(()), |acts| Err(Error::DifferentActs(acts.names(), others.names())))
    }

    /// None until a model is added.
    pub fn acts(&self) -> Option<&Acts> {
        self.models.first().map(|(_, model)| &model.card.acts)
    }

    pub fn model(&self, role: Role) -> Result<&Model> {
        let found = self.models.iter().find(|(filled, _)| *filled == role);
        found.map(|(_, model)| model).ok_or(Error::MissingRole(role))
    }

    /// Refuses a dialogue with no turns, a turn that is too long, or an unknown act.
    pub fn check(&self, turns: &[Turn]) -> Result<()> {
        if turns.is_empty() {
            return Err(Error::NoTurns);
        }
        turns.iter().try_for_each(Turn::check)?;
        self.acts().map_or(Ok(()), |acts| turns.iter().try_for_each(|turn| acts.of(turn).map(drop)))
    }

    pub async fn tag(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<TaggedTurn>>> {
        let tagger = self.model(Role::Tagger)?;
        let [tags, next] = match self.model(Role::Predictor) {
            Ok(predictor) if predictor.needs_acts() => {
                let tags = tagger.tag(dialogues).await?;
                let next = predictor.predict(&labelled(tagger, dialogues, &tags)?).await?;
                [tags, next]
            }
            Ok(predictor) if predictor.is_same(tagger) => tagger.tag_and_predict(dialogues).await?,
            Ok(predictor) => [tagger.tag(dialogues).await?, predictor.predict(dialogues).await?],
            Err(_) => [tagger.tag(dialogues).await?, Vec::new()],
        };
        let mut next = next.into_iter().flatten();
        let acts = &tagger.card.acts;
        let mut tagged = |((turn, probs), unfamiliar): ((&Turn, Distribution), bool)| {
            Ok(TaggedTurn {
                speaker: turn.speaker.clone(),
                text: turn.text.clone(),
                act: probs.best().0.into(),
                given: acts.of(turn)?.map(|act| acts.name(act).into()),
                probs: probs.flattened_if(unfamiliar),
                next: next.next().map(|next| next.flattened_if(unfamiliar)),
                unfamiliar,
            })
        };
        let dialogues = dialogues.iter().zip(tags);
        dialogues
            .map(|(turns, tags)| {
                turns
                    .as_ref()
                    .iter()
                    .zip(tags)
                    .zip(tagger.unfamiliar(turns.as_ref()))
                    .map(&mut tagged)
                    .collect()
            })
            .collect()
    }

    /// The act of the turn after each dialogue's last. Past acts come from the turns where they
    /// are given, else from the tagger.
    pub async fn predict(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Prediction>> {
        let predictor = self.model(Role::Predictor)?;
        dialogues.iter().try_for_each(|turns| self.check(turns.as_ref()))?;
        let tagger = self.model(Role::Tagger).ok().filter(|_| predictor.needs_acts());
        let latest: Vec<_> = (dialogues.iter().map(AsRef::as_ref))
            .map(|turns| &turns[turns.len().saturating_sub(self.reach())..])
            .collect();
        let next = match tagger {
            Some(tagger) => predictor.predict(&tagger.label(&latest).await?).await?,
            None => predictor.predict(&latest).await?,
        };
        let last = next.into_iter().filter_map(|mut turns| turns.pop());
        let prediction = |(probs, turns): (Distribution, &[Turn])| {
            let unfamiliar = predictor.ends_unfamiliar(turns);
            Prediction {
                act: probs.best().0.into(),
                probs: probs.flattened_if(unfamiliar),
                unfamiliar,
            }
        };
        Ok(last.zip(latest).map(prediction).collect())
    }

    /// How many of the latest turns decide the last one's tag and the next act.
    pub fn reach(&self) -> usize {
        let [tagger, predictor] =
            [Role::Tagger, Role::Predictor].map(|role| self.model(role).map_or(0, Model::window));
        // The earliest turn needs the speaker before it, and its own history if it must be tagged.
        let tagged = self.model(Role::Predictor).is_ok_and(Model::needs_acts);
        if tagged { predictor + tagger.max(1) } else { predictor.max(tagger) + 1 }
    }

    /// The words of each turn, with the attention that the predictor pays to each.
    pub async fn attention(&self, turns: &[Turn]) -> Result<Vec<Vec<Attended>>> {
        let (predictor, mut attended) = (self.model(Role::Predictor)?, Vec::new());
        self.check(turns)?;
        for turn in turns {
            attended.push(predictor.attention(&turn.text).await?);
        }
        Ok(attended)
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
    ) -> Result<Suggestions> {
        let acts = self.reply_acts(options)?;
        let requests: Vec<_> = (0..dialogues.len())
            .flat_map(|dialogue| acts.iter().map(move |act| (dialogue, act.as_str())))
            .collect();
        Suggestions::begin(
            self,
            dialogues,
            &requests,
            &options.settings(self.model(Role::Generator)?),
        )
    }

    pub async fn reply(
        &self,
        dialogues: &[impl AsRef<[Turn]>],
        options: &ReplyOptions,
    ) -> Result<Vec<Vec<Reply>>> {
        let acts = self.reply_acts(options)?.len();
        let mut replies = Vec::new();
        // Some 32 replies at a time keep the matrix products efficient and the logits small.
        for group in dialogues.chunks(32usize.div_ceil(acts)) {
            let written = self.begin_replies(group, options)?.finish().await?;
            replies.extend(written.chunks(acts).map(<[Reply]>::to_vec));
        }
        Ok(replies)
    }
}

impl Model {
    /// The dialogues with this tagger's act on every turn that came with none.
    pub async fn label(&self, dialogues: &[impl AsRef<[Turn]>]) -> Result<Vec<Vec<Turn>>> {
        labelled(self, dialogues, &self.tag(dialogues).await?)
    }
}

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
