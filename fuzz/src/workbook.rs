//! The least that makes an xlsx file (ECMA-376).

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// A sheet's rows as XML. A cell of digits is stored as a number, as a spreadsheet would.
pub fn rows(rows: &[Vec<&str>]) -> String {
    let row = |(number, cells): (usize, &Vec<&str>)| {
        let cell = |(column, text): (char, &&str)| {
            if text.starts_with(char::is_numeric)
                && text.parse::<f64>().is_ok_and(|number| number.to_string() == *text)
            {
                return format!(r#"<c r="{column}{number}"><v>{text}</v></c>"#);
            }
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            format!(
                r#"<c r="{column}{number}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>"#
            )
        };
        let cells: String =
            ('A'..).zip(cells).filter(|(_, text)| !text.is_empty()).map(cell).collect();
        format!(r#"<row r="{number}">{cells}</row>"#)
    };
    (1..).zip(rows).map(row).collect()
}

/// From each sheet's name and [`rows`].
pub fn of_sheets(sheets: &[(&str, &str)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        zip.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )
        .unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut list, mut links) = (String::new(), String::new());
    for (n, (name, rows)) in (1..).zip(sheets) {
        list += &format!(r#"<sheet name="{name}" sheetId="{n}" r:id="s{n}"/>"#);
        links += &format!(
            r#"<Relationship Id="s{n}" Type="{KINDS}/worksheet" Target="worksheets/{n}.xml"/>"#
        );
        add(
            &format!("xl/worksheets/{n}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    add(
        "_rels/.rels",
        format!(
            r#"<Relationships><Relationship Id="w" Type="{KINDS}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
        ),
    );
    add(
        "xl/workbook.xml",
        format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{list}</sheets></workbook>"#),
    );
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    zip.finish().unwrap().into_inner()
}
