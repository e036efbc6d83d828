//! Text a line at a time, with any line ending.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, ensure};

use crate::files;

/// Of a line, a row of a table, or a dialogue in JSON.
pub const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Line {
    pub number: usize,
    /// Without its ending.
    pub text: String,
}

impl Line {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub struct Lines<'a> {
    name: String,
    source: BufReader<Box<dyn Read + 'a>>,
    count: usize,
    /// Whether a line feed would be the rest of the last line's ending.
    after_return: bool,
    ahead: VecDeque<Line>,
}

impl<'a> Lines<'a> {
    pub fn new(name: &str, bytes: impl Read + 'a) -> Self {
        let source = BufReader::with_capacity(1 << 16, Box::new(files::decoded(bytes)) as _);
        Self { name: name.into(), source, count: 0, after_return: false, ahead: VecDeque::new() }
    }

    pub fn place(&self, number: usize) -> String {
        format!("{}, line {number}", self.name)
    }

    /// Whether reading on might wait for the writer.
    pub fn may_wait(&self) -> bool {
        self.ahead.is_empty() && self.source.buffer().trim_ascii().is_empty()
    }

    /// Up to `count` coming lines, from the first that is not blank, which stay to be read. They
    /// stop short once they hold a megabyte.
    pub fn peek(&mut self, count: usize) -> Result<&[Line]> {
        let mut bytes: usize = self.ahead.iter().map(|line| line.text.len()).sum();
        while self.ahead.len() < count && bytes < 1 << 20 {
            let Some(line) = self.read()? else { break };
            if !(self.ahead.is_empty() && line.is_blank()) {
                bytes += line.text.len();
                self.ahead.push_back(line);
            }
        }
        Ok(self.ahead.make_contiguous())
    }

    fn read(&mut self) -> Result<Option<Line>> {
        let (mut bytes, number) = (Vec::new(), self.count + 1);
        let place = || format!("{}, line {number}", self.name);
        loop {
            let waiting =
                self.source.fill_buf().with_context(|| format!("cannot read {}", self.name))?;
            if waiting.is_empty() && bytes.is_empty() {
                return Ok(None);
            }
            if std::mem::take(&mut self.after_return) && waiting.starts_with(b"\n") {
                self.source.consume(1);
                continue;
            }
            let end = waiting.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            bytes.extend(&waiting[..end.unwrap_or(waiting.len())]);
            self.after_return = end.is_some_and(|end| waiting[end] == b'\r');
            let used = end.map_or(waiting.len(), |end| end + 1);
            self.source.consume(used);
            ensure!(
                bytes.len() <= MAX_LINE_BYTES,
                "{}: the line is longer than {} MB",
                place(),
                MAX_LINE_BYTES >> 20
            );
            if end.is_some() || used == 0 {
                break;
            }
        }
        self.count = number;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let advice = "save the file as UTF-8 (in a spreadsheet: \"CSV UTF-8\", or xlsx)";
        let text = text.ok_or_else(|| anyhow!("{}: the text is not UTF-8; {advice}", place()))?;
        Ok(Some(Line { number, text }))
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.ahead.pop_front().map(Ok).or_else(|| self.read().transpose())
    }
}
