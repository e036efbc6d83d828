use crate::Role;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the file is cut short or has extra bytes at its end; get a fresh copy")]
    Truncated,
    #[error("not an Actwise model file ({0})")]
    Foreign(String),
    #[error(
        "the file has format version {found}, and this Actwise reads up to version {supported}; \
         upgrade Actwise"
    )]
    NewerVersion { found: u64, supported: u64 },
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("unknown act {act:?}; the acts are {}", .valid.join(", "))]
    UnknownAct { act: String, valid: Vec<String> },
    #[error("the dialogue has no turns")]
    NoTurns,
    #[error("a turn is longer than {} MB", crate::MAX_TURN_BYTES >> 20)]
    LongTurn,
    #[error("{0}")]
    Setting(String),
    #[error("no {0} is loaded")]
    MissingRole(Role),
    #[error("the models have different acts: {} against {}", .0.join(", "), .1.join(", "))]
    DifferentActs(Vec<String>, Vec<String>),
    #[error("the device failed: {0}")]
    Device(String),
}
