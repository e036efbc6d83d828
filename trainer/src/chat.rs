//! `chat`: the demo page's conversation, in a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use model_core::{Engine, Reply, ReplyOptions, Role, Turn};
use pollster::block_on;

use crate::decoding::DecodeArgs;
use crate::models::{self, ModelArgs};
use crate::terminal::{note, percent, plain, print, table_row};

pub const HELP: &str = "Type a turn. You see its act, then a reply under each act with that act's probability, likeliest
first. Type a reply's number to carry on with it, or type the next turn yourself. The two speakers
alternate. /new starts again; /quit or Ctrl-D leaves.";

#[derive(clap::Args)]
#[group(id = "chat")]
pub struct Args {
    #[command(flatten)]
    decode: DecodeArgs,
    #[command(flatten)]
    models: ModelArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let roles = [Role::Generator, Role::Tagger, Role::Predictor];
    let (engine, _) = args.models.engine(&roles, 0)?;
    roles.into_iter().try_for_each(|role| models::require(&engine, role))?;
    let options = args.decode.options();
    let interactive = io::stdin().is_terminal();
    if interactive {
        note(HELP);
    }
    let (mut turns, mut offered): (Vec<Turn>, Vec<Reply>) = Default::default();
    loop {
        let speaker = ["A", "B"][turns.len() % 2];
        if interactive {
            print(format!("\n{speaker}> "))?;
        }
        let mut line = String::new();
        if io::stdin().read_line(&mut line).context("cannot read standard input")? == 0 {
            return Ok(());
        }
        match line.trim() {
            "" => {}
            "/quit" => return Ok(()),
            "/new" => (turns, offered) = Default::default(),
            typed => {
                let picked =
                    typed.parse::<usize>().ok().and_then(|n| offered.get(n.checked_sub(1)?));
                turns.push(match picked {
                    Some(reply) => Turn::new(speaker, &reply.text, Some(&reply.act)),
                    None => Turn::new(speaker, typed, None),
                });
                offered = respond(&engine, &turns, &options)?;
            }
        }
    }
}

/// Shows the last turn's act and the replies to it, which it returns in the order shown.
fn respond(engine: &Engine, turns: &[Turn], options: &ReplyOptions) -> Result<Vec<Reply>> {
    let latest = &turns[turns.len().saturating_sub(engine.reach())..];
    let tagged = block_on(engine.tag(&[latest]))?.remove(0).pop().context("no turn was tagged")?;
    let act = tagged.given.as_ref().unwrap_or(&tagged.act);
    let mut screen = plain(&format!("{}: {}  [{act}]", tagged.speaker, tagged.text)) + "\n";

    if tagged.unfamiliar {
        screen += "  That is mostly outside the model's vocabulary, so these are guesses.\n";
    }

    let mut next = tagged.next.context("no predictor is loaded")?.0;
    next.sort_by(|a, b| b.1.total_cmp(&a.1));
    let acts: Vec<_> = next.iter().map(|(act, _)| act.clone()).collect();
    let width = acts.iter().map(String::len).max().unwrap_or(0);
    let replies =
        block_on(engine.reply(&[turns], &ReplyOptions { acts, ..options.clone() }))?.remove(0);
    for (number, (reply, (_, probability))) in (1..).zip(replies.iter().zip(next)) {
        let doubt = if reply.accepted == Some(false) { "  [reads as another act]" } else { "" };
        let cells = [
            &format!("  {number}"),
            &reply.act,
            &percent(probability),
            &format!("{}{doubt}", reply.text),
        ];
        screen += &(table_row(&cells, &[0, width]) + "\n");
    }
    print(screen)?;
    Ok(replies)
}
