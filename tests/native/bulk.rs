//! Tagging tables: their columns and order, long and mixed dialogues, and the summary.

use std::io::{BufRead, BufReader, Write};

use model_core::Turn;
use serde_json::json;

use crate::{Scratch, assert_same, cells, run, tiny, toy_dialogues};

#[test]
fn csv_keeps_the_users_columns_and_runs_no_formula() {
    let table = "=when,Chat,speaker,text,act,score\nMon,7,@ann,Where do you live?,,-2.5\n\"=A1,B1\",7,Bo,- In London.,Inform,-1+1\n";
    let ran = run(&["tag", "-", "--format", "csv"], table);
    let rows = cells(ran.stdout());
    assert_eq!(
        rows[0][..8],
        ["'=when", "Chat", "speaker", "text", "act", "score", "predicted_act", "p_inform"]
    );
    assert_eq!(rows[1][..7], ["Mon", "7", "'@ann", "Where do you live?", "", "-2.5", "question"]);
    assert_eq!(rows[2][..7], ["'=A1,B1", "7", "Bo", "'- In London.", "Inform", "'-1+1", "inform"]);

    // What it wrote reads back as the same turns, with the tagger's act where the user gave none.
    let turns = run(&["tag", "-"], ran.stdout()).json().remove(0)["turns"].take();
    assert_eq!(
        [&turns[0]["speaker"], &turns[0]["given"], &turns[1]["text"]],
        ["@ann", "question", "- In London."]
    );
    let again = cells(run(&["tag", "-", "--format", "csv"], ran.stdout()).stdout()).remove(0);
    assert_eq!(again.iter().collect::<std::collections::HashSet<_>>().len(), again.len());
    assert!(
        run(&["tag", "-", "--format", "csv", "--bom"], table)
            .stdout()
            .starts_with("\u{feff}'=when,")
    );
}

#[test]
fn mixed_rows_and_long_dialogues_are_tagged_as_if_each_came_whole() {
    // Longer than any piece or group that tagging cuts them into.
    let turns: Vec<_> = toy_dialogues().concat().into_iter().cycle().take(5200).collect();
    let (scratch, mut dialogues) = (Scratch::new(), [Vec::new(), Vec::new(), Vec::new()]);
    let mut table = "row,chat,speaker,text\n".to_string();
    for (row, Turn { speaker, text, .. }) in turns.iter().enumerate() {
        let chat = if row % 7 == 3 { 1 } else { 2 * usize::from(row > 4000 && row % 2 == 0) };
        table += &format!("{row},{chat},{speaker},\"{text}\"\n");
        dialogues[chat].push(Turn::new(speaker, text, None));
    }
    scratch.write("mixed.csv", table);
    let [judge, cmb] = ["judge", "cmb"].map(tiny);
    let mut engine = model_core::Engine::default();
    for path in [&judge, &cmb] {
        engine
            .add(
                model_core::Model::from_bytes(
                    &std::fs::read(path).unwrap(),
                    &burn::tensor::Device::flex(),
                )
                .unwrap(),
            )
            .unwrap();
    }
    let tag = |format| {
        let args = [
            "tag",
            "mixed.csv",
            "--model",
            &judge,
            "--model",
            &cmb,
            "--device",
            "cpu",
            "--format",
            format,
        ];
        crate::Ran::of(scratch.command(&args).env("RAYON_NUM_THREADS", "2"), "")
    };
    let whole = pollster::block_on(engine.tag(&dialogues)).unwrap();
    let expected: Vec<_> = whole
        .iter()
        .enumerate()
        .map(|(id, turns)| json!({"id": id.to_string(), "turns": turns}))
        .collect();
    assert_same(&tag("jsonl").json().into(), &expected.into(), 1e-5);

    let mut whole: Vec<_> = whole.into_iter().map(Vec::into_iter).collect();
    for (number, row) in cells(tag("csv").stdout())[1..].iter().enumerate() {
        let turn = whole[row[1].parse::<usize>().unwrap()].next().unwrap();
        assert_eq!([&row[0], &row[3], &row[4]], [&number.to_string(), &turn.text, &turn.act]);
    }
    assert!(whole.iter_mut().all(|turns| turns.next().is_none()));
}

#[test]
fn one_endless_dialogue_is_answered_as_it_comes() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["tag", "-", "--model", &tiny("minilm"), "--format", "csv"]);
    let mut child = command.env("RAYON_NUM_THREADS", "1").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let writer =
        std::thread::spawn(move || while stdin.write_all(b"A: Where is the park?\n").is_ok() {});
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.take(5001).last().unwrap().unwrap().starts_with("1,5000,A,"));
    assert!(child.wait().unwrap().success());
    writer.join().unwrap();
}

#[test]
fn the_summary_has_speakers_transitions_and_doubts_as_text() {
    let scratch = Scratch::new();
    let table = "chat,speaker,text\n1,<i>Ann,Where do you live?\n2,Cy,Привет <script>\n1,Bo,I live in London.\n";
    scratch.write("chats.csv", table);
    scratch.run(&["tag", "chats.csv", "--summary", "out/summary.html"], "").stdout();
    let page = String::from_utf8(scratch.read("out/summary.html")).unwrap();
    let [_, speakers, transitions, doubts] = page.split("<h2>").collect::<Vec<_>>()[..] else {
        panic!("{page}")
    };
    assert!(
        page.contains("Turns: 3. Dialogues: 2.")
            && !page.contains("<script")
            && !page.contains("<i>")
    );
    assert!(
        speakers.contains("<th>&lt;i&gt;Ann<td>1<td>")
            && speakers.contains("<th>Everyone<td>3<td>")
    );
    assert!(
        transitions.contains("<tr><th>question<td>1<td>")
            && transitions.matches("100%").count() == 1
    );
    assert!(doubts.find("chats.csv, line 3").unwrap() < doubts.find("chats.csv, line 2").unwrap());

    scratch
        .run(&["tag", "chats.csv", "--summary", "chats.csv"], "")
        .fails_with("must end in .html");
    scratch.write("chats.html", table);
    scratch.run(&["tag", "chats.html", "--summary", "./chats.html"], "").fails_with("is the input");
}

#[test]
fn the_output_is_never_read_as_input() {
    let scratch = Scratch::new();
    scratch.write("all/a.txt", "A: Where do you live?\n".repeat(5000));
    let tag = |input| {
        let output =
            std::fs::File::options().create(true).append(true).open(scratch.path("all/z.csv"));
        let mut command = scratch.command(&["tag", input, "--model", "judge", "--format", "csv"]);
        crate::Ran::of(command.env("RAYON_NUM_THREADS", "1").stdout(output.unwrap()), "")
    };
    tag("all").stdout();
    tag("all/z.csv").fails_with("is the output too");
    assert_eq!(scratch.read("all/z.csv").lines().count(), 5001);
}

#[test]
fn a_dialogue_with_a_fault_gets_no_line() {
    let ran = run(&["tag", "-"], "chat,speaker,text,act\n1,A,Hi,\n2,A,Hi,\n2,B,Hey,shout\n");
    ran.fails_with("line 4: unknown act");
    assert_eq!(ran.0.stdout.lines().count(), 1);
}
