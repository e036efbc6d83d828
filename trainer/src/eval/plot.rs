//! Line and scatter plots as SVG.

use crate::markup::escape;

const SIZE: [f64; 2] = [440.0, 280.0];
/// Left, right, top and bottom.
const MARGINS: [f64; 4] = [54.0, 16.0, 16.0, 42.0];
/// Okabe and Ito's, which stay apart for colour-blind readers and on light or dark.
const COLOURS: [&str; 5] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"];

#[derive(Default)]
pub struct Series {
    pub points: Vec<[f64; 2]>,
    /// One for each point, or none.
    pub labels: Vec<String>,
    /// A dashed grey line with no points.
    pub guide: bool,
}

/// Round numbers that span `values`.
fn ticks(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    let pad = if high - low < 1e-9 { (low.abs() * 0.05).max(0.01) } else { 0.0 };
    let (low, high) = (low - pad, high + pad);
    let rough = (high - low) / 6.0;
    let unit = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|n| n * unit >= rough).unwrap_or(10.0) * unit;
    ((low / step).floor() as i64..=(high / step).ceil() as i64).map(|n| n as f64 * step).collect()
}

/// `axes` name x and y. There is at least one point.
pub fn plot(axes: [&str; 2], all: &[Series]) -> String {
    let ([width, height], [left, right, top, bottom]) = (SIZE, MARGINS);
    let ticks =
        [0, 1].map(|axis| ticks(all.iter().flat_map(|one| &one.points).map(|point| point[axis])));
    let ends = [[left, width - right], [height - bottom, top]];
    let place = |axis: usize, value: f64| {
        let ([from, to], ticks) = (ends[axis], &ticks[axis]);
        (from + (to - from) * (value - ticks[0]) / (ticks[ticks.len() - 1] - ticks[0])).round()
    };
    let text = |x: f64, y: f64, more: &str, text: &str| {
        format!(r#"<text x="{x}" y="{y}" {more}>{}</text>"#, escape(text))
    };
    let number = |value: f64| ((value * 1e6).round() / 1e6).to_string();
    let (middle, end) = (r#"text-anchor="middle""#, r#"text-anchor="end""#);

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" font-family="system-ui,sans-serif" font-size="11" fill="#808080"><title>{} against {}</title>"##,
        escape(axes[1]),
        escape(axes[0]),
    );
    let mut grid = String::new();
    for &tick in &ticks[0] {
        grid += &format!("M{} {top}V{}", place(0, tick), height - bottom);
        svg += &text(place(0, tick), height - bottom + 15.0, middle, &number(tick));
    }
    for &tick in &ticks[1] {
        grid += &format!("M{left} {}H{}", place(1, tick), width - right);
        svg += &text(left - 6.0, place(1, tick) + 4.0, end, &number(tick));
    }
    svg += &format!(r##"<path d="{grid}" stroke="#8884"/>"##);
    svg += &text((left + width - right) / 2.0, height - 6.0, middle, axes[0]);
    svg += &text(
        -(top + height - bottom) / 2.0,
        12.0,
        &format!(r#"{middle} transform="rotate(-90)""#),
        axes[1],
    );

    let mut colours = COLOURS.iter().cycle();
    for series in all {
        let (colour, dashes) =
            if series.guide { ("#888", "4") } else { (*colours.next().unwrap_or(&""), "0") };
        let points: Vec<_> =
            series.points.iter().map(|&[x, y]| (place(0, x), place(1, y))).collect();
        let line: String = points.iter().map(|(x, y)| format!("{x},{y} ")).collect();
        svg += &format!(
            r#"<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="1.5" stroke-dasharray="{dashes}"/>"#
        );
        for (x, y) in points.iter().filter(|_| !series.guide) {
            svg += &format!(r#"<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>"#);
        }
        for (&(x, y), label) in points.iter().zip(&series.labels) {
            let (shift, side) = if x > width / 2.0 { (-6.0, end) } else { (6.0, "") };
            svg += &text(
                x + shift,
                y + 11.0,
                &format!(r#"{side} font-size="9" fill="{colour}""#),
                label,
            );
        }
    }
    svg + "</svg>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_span_the_values() {
        assert_eq!(ticks([61.2, 70.4].into_iter()), [60.0, 62.0, 64.0, 66.0, 68.0, 70.0, 72.0]);
        assert!(ticks([0.0].into_iter()).len() > 1);
    }
}
