//! The English slurs and obscenities that no suggestion holds.

/// Obscene wherever they stand in a word.
const ANYWHERE: [&str; 11] = [
    "arsehole", "asshole", "bitch", "blowjob", "cocksuck", "faggot", "fuck", "handjob", "nigger",
    "shithead", "whore",
];

/// Obscene as whole words, with or without one of `ENDINGS`.
const WORDS: &str = "apeshit arse ass bastard batshit bollock boner bugger bullshit chink clit cock \
    coon crap cum cunt dago damn damnit dammit darkie darky dick dickhead dildo dipshit douche \
    douchebag dumbass dyke fag goddam goddamn gook horny horseshit jackass jap jizz kike negro \
    nigga paki piss porn porno prick pussies pussy raghead retard shag shemale shit shite shithole \
    skank slut spastic spaz spic tit titties tosser towelhead tranny trannies twat wank wanker \
    wetback wog wop";
const ENDINGS: [&str; 11] = ["", "s", "es", "ed", "ing", "y", "ty", "py", "ting", "ging", "ged"];

/// Everyday words that the rules above would catch.
const HARMLESS: [&str; 11] = [
    "cocked", "cocking", "cocky", "crapes", "japes", "pricked", "pricking", "spiced", "spices",
    "spicing", "spicy",
];

pub fn is_obscene(word: &str) -> bool {
    let word = word.to_lowercase();
    let listed =
        |stem: &str| word.strip_prefix(stem).is_some_and(|ending| ENDINGS.contains(&ending));
    !HARMLESS.contains(&word.as_str())
        && (ANYWHERE.iter().any(|part| word.contains(part)) || WORDS.split(' ').any(listed))
}

#[cfg(test)]
mod tests {
    use super::is_obscene;

    #[test]
    fn catches_forms_and_spares_look_alikes() {
        for word in ["Shit", "shitty", "motherfucking", "asses", "CRAPPY", "retarded", "pissed"] {
            assert!(is_obscene(word), "{word}");
        }
        for word in
            ["", "assume", "class", "spicy", "Scunthorpe", "cocktail", "Japan", "title", "Pakistan"]
        {
            assert!(!is_obscene(word), "{word}");
        }
    }
}
