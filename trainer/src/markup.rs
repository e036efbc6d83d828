//! The parts of a self-contained HTML page, with no script and nothing to fetch.

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `title` is text, and `body` is markup.
pub fn page(title: &str, body: &str) -> String {
    format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>{title}: Actwise report</title><style>{}</style><main><h1>{title}</h1>\n{body}</main></html>\n",
        include_str!("markup.css"),
        title = escape(title),
    )
}

/// The cells are markup, and each row's first is its heading.
pub fn table(
    class: &str,
    caption: &str,
    head: &[String],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let head: String = head.iter().map(|cell| format!("<th>{cell}")).collect();
    let row = |cells: Vec<String>| format!("<tr><th>{}\n", cells.join("<td>"));
    let rows: String = rows.into_iter().map(row).collect();
    format!(
        "<table class=\"{class}\"><caption>{caption}</caption><thead><tr>{head}<tbody>{rows}</table>\n"
    )
}

pub fn texts<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(escape).into()
}

pub fn heat(share: f64, text: &str) -> String {
    format!(r#"<span class="heat" style="--share:{share:.2}">{}</span>"#, escape(text))
}
