//! A report as one page.

use std::collections::BTreeMap;

use model_core::Figure;

use super::measures::Scores;
use super::plot::{Series, plot};
use super::report::{Details, HeatMap, Report};
use super::{next_speaker, shown};
use crate::markup::{self, escape, heat, table, texts};

pub fn page(report: &Report) -> String {
    let data = &report.measured_on;
    let mut page = format!(
        "<p>Trained on {}. Measured on {}: {}. Licence: {}.\n\
         <p>Accuracy and F1 are percentages. Each 95% interval comes from resampling the dialogues, and leaves out \
         the chance in training. <i>Unleaked</i> leaves out the dialogues that also stand in the training split.\n",
        escape(&report.trained_on.name),
        escape(&data.name),
        escape(&data.credit),
        escape(&data.licence),
    );
    for figures in report.figures.chunk_by(|a, b| a.task == b.task) {
        let Figure { task, next_speaker_known, .. } = &figures[0];
        let unknown = format!(", next speaker {}", next_speaker(*next_speaker_known));
        let unknown = if *next_speaker_known == Some(false) { &unknown } else { "" };
        page += &format!("<h2>{}{unknown}</h2>\n{}", escape(task), summary(report, figures));
        page.extend(
            report
                .tasks
                .iter()
                .filter(|all| all.task == *task)
                .map(|all| details(all, &report.subsets[0].0)),
        );
    }
    markup::page(&report.model, &(page + &attention(&report.attention) + &training(report)))
}

/// One task's figures, and beside them those of its floor.
fn summary(report: &Report, figures: &[Figure]) -> String {
    let task = &figures[0].task;
    // One floor serves every way of decoding.
    let is_floor = |floor: &Figure| {
        floor.task == *task
            || (task.starts_with(&floor.task) && floor.task == "control" && !task.contains("every"))
    };
    let floor = report.floors.iter().find(|floor| floor.figures.first().is_some_and(is_floor));
    let sources =
        [("", figures)].into_iter().chain(floor.map(|floor| ("Floor, ", &floor.figures[..])));
    let columns: Vec<_> = sources
        .flat_map(|(who, all)| {
            all.chunk_by(|a, b| a.dialogues == b.dialogues).map(move |some| (who, some))
        })
        .collect();
    let heading = |(who, some): &(&str, &[Figure])| {
        format!("{who}{}<br><small>{} items</small>", escape(&some[0].dialogues), some[0].items)
    };
    let cell = |figure: &Figure| {
        let interval = |[low, high]: [f64; 2]| {
            format!(" <small>{} to {}</small>", shown(figure, low), shown(figure, high))
        };
        shown(figure, figure.value) + &figure.interval.map(interval).unwrap_or_default()
    };
    let row = |Figure { measure, .. }: &Figure| {
        let found =
            columns.iter().map(|(_, some)| some.iter().find(|figure| figure.measure == *measure));
        [escape(measure)]
            .into_iter()
            .chain(found.map(|figure| figure.map(cell).unwrap_or_default()))
            .collect()
    };
    let head: Vec<_> = ["Measure".into()].into_iter().chain(columns.iter().map(heading)).collect();
    let caption =
        floor.map(|floor| format!("The floor has no network: {}.", escape(&floor.method)));
    table("", &caption.unwrap_or_default(), &head, columns[0].1.iter().map(row))
}

fn details(task: &Details, dialogues: &str) -> String {
    let dialogues = escape(dialogues);
    let scores = |(name, scores): (&str, Scores)| {
        let [precision, recall, f1] =
            [scores.precision, scores.recall, scores.f1].map(|x| format!("{:.1}", 100.0 * x));
        vec![escape(name), scores.items.to_string(), precision, recall, heat(scores.f1, &f1)]
    };
    let acts = task
        .acts
        .iter()
        .zip(&task.by_act)
        .filter_map(|(act, scores)| Some((act.as_str(), (*scores)?)));
    let means = [("Macro mean", task.macro_mean), ("Weighted mean", task.weighted_mean)];
    let head = texts(["Act", "Items", "Precision", "Recall", "F1"]);
    let mut parts =
        table("", &format!("By act ({dialogues})"), &head, acts.chain(means).map(scores));

    let row = |(act, counts): (&String, &Vec<usize>)| {
        let total = counts.iter().sum::<usize>().max(1) as f64;
        let cells = counts.iter().map(|&count| {
            if count > 0 { heat(count as f64 / total, &count.to_string()) } else { String::new() }
        });
        [escape(act)].into_iter().chain(cells).collect()
    };
    let head: Vec<_> =
        [String::new()].into_iter().chain(task.acts.iter().map(|act| escape(act))).collect();
    let caption = format!("Rows are right, columns given ({dialogues})");
    parts += &table("matrix", &caption, &head, task.acts.iter().zip(&task.confusion.0).map(row));

    if !task.calibration.is_empty() {
        let points = task
            .calibration
            .iter()
            .map(|bin| [bin.expected, bin.right as f64].map(|sum| sum / bin.items as f64));
        let all = [
            Series { points: vec![[0.0; 2], [1.0; 2]], guide: true, ..Series::default() },
            Series { points: points.collect(), ..Series::default() },
        ];
        parts += &plot(["probability given", "share that were right"], &all);
    }
    let mut all = format!("<div class=\"parts\">{parts}</div>\n");
    if !task.samples.is_empty() {
        let rows = task
            .samples
            .iter()
            .map(|one| texts([&one.asked, &one.last_turn, &one.reply, &one.judged]));
        all += &table(
            "",
            "Evenly spaced samples",
            &texts(["Asked for", "After", "Reply", "Judged"]),
            rows,
        );
    }
    all
}

fn attention(maps: &[HeatMap]) -> String {
    let row = |map: &HeatMap| {
        let most = map.words.iter().map(|word| word.weight).fold(f32::MIN_POSITIVE, f32::max);
        let words: Vec<_> =
            map.words.iter().map(|word| heat((word.weight / most).into(), &word.text)).collect();
        vec![escape(&map.predicted), escape(&map.right), words.join(" ")]
    };
    if maps.is_empty() {
        return String::new();
    }
    let caption = "Evenly spaced turns. Stronger colour is more of the attention within the turn. \
        The act after it is predicted from gold acts, with the next speaker unknown.";
    "<h2>word attention</h2>".to_string()
        + &table("", caption, &texts(["Predicted", "Right", "Turn"]), maps.iter().map(row))
}

fn training(report: &Report) -> String {
    let mut curves = BTreeMap::<_, Series>::new();
    for milestone in &report.curve {
        for (name, &value) in &milestone.values {
            curves.entry(name).or_default().points.push([milestone.step as f64, value]);
        }
    }
    let plots: String =
        curves.into_iter().map(|(name, curve)| plot(["step", name], &[curve])).collect();
    let none = "<p>This model file holds no record of its training.";
    format!(
        "<h2>training</h2><div class=\"parts\">{}</div>\n",
        if plots.is_empty() { none } else { &plots }
    )
}
