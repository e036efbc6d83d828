//! Finding held-out dialogues that also stand in the training split.

use std::collections::HashSet;

use model_core::Turn;

fn words(turn: &Turn) -> Vec<String> {
    let runs = turn.text.split(|c: char| !c.is_alphanumeric());
    runs.filter(|run| !run.is_empty()).map(str::to_lowercase).collect()
}

/// For each of `held_out`: whether half or more of its turns of five words or more (all its turns,
/// if it has none that long) stand in `train`, compared as lower-case runs of letters and digits.
pub fn find_leaks(train: &[Vec<Turn>], held_out: &[Vec<Turn>]) -> Vec<bool> {
    let seen: HashSet<_> = train.iter().flatten().map(|turn| words(turn).join(" ")).collect();
    let leaked = |dialogue: &Vec<Turn>| {
        let mut turns: Vec<_> = dialogue.iter().map(words).collect();
        if turns.iter().any(|words| words.len() >= 5) {
            turns.retain(|words| words.len() >= 5);
        }
        2 * turns.iter().filter(|words| seen.contains(&words.join(" "))).count() >= turns.len()
    };
    held_out.iter().map(leaked).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_long_turns_make_a_leak() {
        let dialogue =
            |texts: &[&str]| texts.iter().map(|text| Turn::new("A", text, None)).collect();
        let train = [dialogue(&["One two three four five.", "Yes.", "No."])];
        let held_out = [
            dialogue(&["one, TWO three four five", "a b c d e", "short and new"]),
            dialogue(&["One two three four five.", "a b c d e", "f g h i j"]),
            dialogue(&["Yes.", "No.", "a b c d e"]),
            dialogue(&["Yes!", "Maybe."]),
        ];
        assert_eq!(find_leaks(&train, &held_out), [true, false, false, true]);
    }
}
