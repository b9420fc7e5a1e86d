//! Workbooks.

use super::*;

/// A workbook whose sheets are given as comma-separated rows, starting from cell B2.
fn workbook(sheets: [(&str, &str); 2]) -> Vec<u8> {
    let cell = |row: usize, column: char, text: &str| {
        let content = match text {
            "TRUE" => r#"t="b"><v>1</v>"#.to_owned(),
            _ if text.parse::<f64>().is_ok() => format!("><v>{text}</v>"),
            _ => format!(r#"t="inlineStr"><is><t>{text}</t></is>"#),
        };
        format!(r#"<c r="{column}{row}" {content}</c>"#)
    };
    let [first, second] = sheets.map(|(_, text)| {
        let rows = text.lines().zip(2..).map(|(line, row)| {
            let filled = line.split(',').zip('B'..).filter(|(text, _)| !text.is_empty());
            let cells: String = filled.map(|(text, column)| cell(row, column, text)).collect();
            format!(r#"<row r="{row}">{cells}</row>"#)
        });
        format!("<worksheet><sheetData>{}</sheetData></worksheet>", rows.collect::<String>())
    });
    let [list_a, list_b] =
        [0, 1].map(|k| format!(r#"<sheet name="{}" r:id="s{k}"/>"#, sheets[k].0));
    let link = |id: &str, kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationship Id="{id}" Type="{kind}" Target="{target}"/>"#)
    };
    let links = |links: String| format!("<Relationships>{links}</Relationships>");
    let to_sheet = |k: usize| link(&format!("s{k}"), "worksheet", &format!("worksheets/{k}.xml"));
    zipped(&[
        ("_rels/.rels", links(link("w", "officeDocument", "xl/workbook.xml"))),
        ("xl/workbook.xml", format!("<workbook><sheets>{list_a}{list_b}</sheets></workbook>")),
        ("xl/_rels/workbook.xml.rels", links(to_sheet(0) + &to_sheet(1))),
        ("xl/worksheets/0.xml", first),
        ("xl/worksheets/1.xml", second),
    ])
}

#[test]
fn a_sheet_reads_as_its_text_would() {
    let rows = "Survey\n\nname,a,b\nAnn,1,0\nBob,0,\nCy,TRUE,1.0";
    let table = read(workbook([("Data", rows), ("Notes", "Ask Ann")]));
    assert_eq!(table.data.names(), ["a", "b"]);
    assert_eq!(picture(&table), "10 0? 11");
    assert_mentions(table.summary, &["sheet \"Data\"", "title", "1 id column"]);
}

#[test]
fn a_later_sheet_is_read_by_name() {
    let bytes = workbook([("Notes", "Ask Ann\nor Bob"), ("Data", "a,b\n1,0\n0,3")]);
    assert_refused(&bytes, &ReadOptions::default(), &["--sheet", "\"Data\""]);
    let mut options = ReadOptions { sheet: Some("Data".into()), ..ReadOptions::default() };
    assert_refused(&bytes, &options, &["row 4, column 3 (\"b\")"]);
    options.threshold = Some(1.0);
    assert_eq!(picture(&read_with(&bytes, &options)), "10 01");
}
