//! Reading dialogues from JSON Lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;

use crate::files;

const MAX_LINE_MEGABYTES: usize = 64;

pub struct Reader {
    name: String,
    source: BufReader<Box<dyn Read>>,
    line: usize,
    dialogues: usize,
}

impl Reader {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == "-" {
            return Ok(Self::new("standard input".into(), io::stdin()));
        }
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self::new(name, file))
    }

    pub fn new(name: String, bytes: impl Read + 'static) -> Self {
        let source = BufReader::with_capacity(1 << 16, Box::new(files::decoded(bytes)) as _);
        Self { name, source, line: 0, dialogues: 0 }
    }

    pub fn all<T: DeserializeOwned>(mut self, check: impl Fn(&T) -> Result<()>) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.next(&check).transpose()).collect()
    }

    /// How many dialogues have been read.
    pub fn count(&self) -> usize {
        self.dialogues
    }

    /// Whether reading on might wait for the writer.
    pub fn may_wait(&self) -> bool {
        self.source.buffer().trim_ascii().is_empty()
    }

    /// The next dialogue, which must pass `check`. Input with no dialogue at all is an error.
    pub fn next<T: DeserializeOwned>(
        &mut self,
        check: impl Fn(&T) -> Result<()>,
    ) -> Result<Option<T>> {
        let limit = MAX_LINE_MEGABYTES << 20;
        loop {
            let mut bytes = Vec::new();
            let read = self.source.by_ref().take(limit as u64 + 1).read_until(b'\n', &mut bytes);
            if read.with_context(|| format!("cannot read {}", self.name))? == 0 {
                ensure!(
                    self.dialogues > 0,
                    "{} is empty: it needs one JSON dialogue a line",
                    self.name
                );
                return Ok(None);
            }
            self.line += 1;
            let place = || format!("{}, line {}", self.name, self.line);
            if bytes.len() > limit {
                bail!("{}: the line is longer than {MAX_LINE_MEGABYTES} MB", place());
            }
            if !bytes.trim_ascii().is_empty() {
                let dialogue = parse(&bytes).with_context(place)?;
                check(&dialogue).with_context(place)?;
                self.dialogues += 1;
                return Ok(Some(dialogue));
            }
        }
    }
}

fn parse<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    let line = str::from_utf8(line)
        .map_err(|_| anyhow!("the text is not UTF-8; save the file as UTF-8"))?;
    serde_json::from_str(line.trim_end()).map_err(|error| {
        // serde counts lines within this one line.
        let cause = error.to_string().replace(" at line 1 column ", " at column ");
        anyhow!(
            r#"{cause}. Each line is one dialogue: {{"turns":[{{"speaker":"A","text":"Hi."}}]}}"#
        )
    })
}
