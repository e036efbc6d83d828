//! How often each act comes, and after which.

use std::collections::BTreeMap;

use serde::Serialize;

/// Counts by name. Serialises as an object.
#[derive(Clone, Default, Serialize)]
pub struct Counts(BTreeMap<String, usize>);

impl Counts {
    pub fn add(&mut self, name: &str) {
        *entry(&mut self.0, name) += 1;
    }

    pub fn get(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    pub fn share(&self, name: &str) -> f32 {
        self.get(name) as f32 / self.total().max(1) as f32
    }

    /// The commonest first.
    pub fn ranked(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.keys().map(String::as_str).collect();
        names.sort_by_key(|name| std::cmp::Reverse(self.get(name)));
        names
    }
}

/// Makes a key only where there is none yet.
pub fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    if !map.contains_key(name) {
        map.insert(name.into(), T::default());
    }
    map.get_mut(name).expect("just made")
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub acts: Counts,
    /// For each act, those of the turns that follow it.
    pub transitions: BTreeMap<String, Counts>,
}

impl Tally {
    pub fn add(&mut self, before: Option<&str>, act: &str) {
        self.acts.add(act);
        if let Some(before) = before {
            entry(&mut self.transitions, before).add(act);
        }
    }
}
