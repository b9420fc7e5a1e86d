//! Delimited text and baskets.

use std::io::Read;

use flate2::{Compression, read::GzEncoder};

use super::*;

fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

/// Spellings of the low and the high value.
const CODINGS: [[&[&str]; 2]; 8] = [
    [&["0"], &["1"]],
    [&["1"], &["2"]],
    [&["-1"], &["1", "+1"]],
    [&["0", "0.0", "\"0\"", "0.000000000000000000e+00"], &["1", "1.0", " 1 "]],
    [&["FALSE", "false"], &["TRUE", "True"]],
    [&["no", "\"No\""], &["yes", "YES"]],
    [&["n", "N"], &["y", "Y"]],
    [&["1.0", "1"], &["2.0", "2"]],
];

#[test]
fn any_dialect_gives_the_same_cells() {
    for mut rng in seeded(300) {
        let rng = &mut rng;
        let expected = random_cells(rng, true);
        let separator = pick(rng, &[",", ";", "\t", " ", ", ", "  "]);
        let ending = pick(rng, &["\n", "\r\n", "\r", "\n\n"]);
        let coding = pick(rng, &CODINGS);
        let gaps: &[&str] = if separator.starts_with(' ') { &["NA"] } else { &["", "NaN", "?"] };
        let (header, ids): (bool, bool) = (rng.random(), rng.random());

        let names: Vec<_> = (0..expected[0].len()).map(|k| format!("v{k}")).collect();
        let mut lines = Vec::new();
        if header {
            lines.extend(rng.random_bool(0.3).then(|| "Results".to_owned()));
            let corner = ids.then(|| pick(rng, &["\"\"", "id"]).to_owned());
            lines.push(corner.into_iter().chain(names.clone()).collect::<Vec<_>>().join(separator));
        }
        let prefix = pick(rng, &["", "p"]);
        for (index, row) in expected.iter().enumerate() {
            let id = ids.then(|| format!("\"{prefix}{}\"", index + 1));
            let spell = |cell: &Option<bool>| {
                pick(rng, cell.map_or(gaps, |high| coding[usize::from(high)])).to_owned()
            };
            lines.push(
                id.into_iter().chain(row.iter().map(spell)).collect::<Vec<_>>().join(separator),
            );
        }
        let text = lines.join(ending) + pick(rng, &["", ending]);
        let mut bytes = match rng.random_range(0..4) {
            0 => format!("\u{feff}{text}").into_bytes(),
            1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.clone().into_bytes(),
        };
        if rng.random_bool(0.2) {
            let plain = Cursor::new(std::mem::take(&mut bytes));
            GzEncoder::new(plain, Compression::fast()).read_to_end(&mut bytes).unwrap();
        }

        let data = read(bytes).data;
        assert!(cells(&data) == expected, "{text:.300}");
        assert_eq!(data.names() == names, header, "{text:.300}");
    }
}

#[test]
fn layouts_that_people_save() {
    for text in [
        "\"a\" \"b\"\n\"1\" 1 0\n\"2\" 0 0\n\"3\" 0 1\n",
        ",a,b\n0,1,0\n1,0,0\n2,0,1\n",
        "Unnamed: 0,a,b\n7,1,0\n3,0,0\n5,0,1\n",
        "a,Subject ID,b\n1,17,0\n0,17,0\n0,4,1\n",
        "a,b,\n1,0,\n0,0,\n,,\n0,1,\n,,\n",
        "a,b\n1,0,\n0,0,\n0,1,\n",
        "a,b\n\"1,0\",0\n0,\"0,0\"\n0, \"1\"\n",
        "sep=;\na;b\n1,0;0,0\n0,0;0,0\n0,0;1,0\n",
        "Survey,,\nSaved on 3 May,,\n,,\nname,a,b\nAnn,1,0\n\"Bob\nB, Jr\",0,0\nCy,0,1\n",
        "a,b,Remarks\n1,0,checked\n0,0,\n0,1,checked\n",
        "  a   b\n  1\t0\n  0   0\n  0   1 \n",
    ] {
        let table = read(text);
        assert_eq!(picture(&table), "10 00 01", "{text}");
        assert_eq!(table.data.names(), ["a", "b"], "{text}");
    }
}

#[test]
fn names_that_look_like_values_are_a_header() {
    assert_eq!(read("0,1,2\n1,0,1\n0,0,1\n").data.names(), ["0", "1", "2"]);
    assert_eq!(read("x,y\n1,0\n0,0\n").data.names(), ["x", "y"]);
    assert_eq!(read("2001,2005\n1,0\n0,0\n").data.names(), ["2001", "2005"]);
    let counts = ReadOptions { threshold: Some(3.0), ..ReadOptions::default() };
    assert_eq!(picture(&read_with("site,1990,1995\n1,0,4\n2,5,1\n3,9,9\n", &counts)), "01 10 11");
    let options = ReadOptions { header: Some(true), ..ReadOptions::default() };
    assert_eq!(picture(&read_with("0,1\n1,1\n", &options)), "11");
}

#[test]
fn a_first_row_of_data_is_never_lost() {
    let plain = &ReadOptions::default();
    assert_refused("1,oops,0\n0,1,1\n1,0,0\n", plain, &["line 1, column 2", "oops", "--header"]);
    assert_refused("1,0\n0,1,1\n1,0,0\n", plain, &["line 1 has 2 fields"]);
    assert_eq!(picture(&read("ann,,,\nbob,1,0,1\ncy,0,0,1\ndi,1,1,0\n")), "??? 101 001 110");
    assert_eq!(picture(&read("Title,,\n1,0,1\n0,0,1\n")), "101 001");
}

#[test]
fn a_constant_column_takes_the_files_coding() {
    let late = read("a,b\n".to_owned() + &"1,1\n".repeat(700) + "1,2\n1,NA\n");
    assert_eq!(picture(&late), "00 ".repeat(700) + "01 0?");
    assert_eq!(late.data.plus_one(), "2");
    assert_eq!(picture(&read("a,b\n1,0\n1,1\n")), "10 11");
}

#[test]
fn a_refusal_says_where_and_how_to_mend_it() {
    let plain = &ReadOptions::default();
    // Both among the rows that set the layout and long after them.
    for rows in [4, 300] {
        let start = "id,a,b,note\r\n".to_owned()
            + &(0..rows).map(|k| format!("p{k},0,1,ok\r\n")).collect::<String>();
        let line = &format!("line {}", rows + 2);
        let refused =
            |last: &str, parts: &[&str]| assert_refused(start.clone() + last, plain, parts);
        refused("q,0,2,ok", &["table", line, "(\"b\")", "\"2\"", "--threshold", "--one", "--drop"]);
        refused("q,n/a,1,ok", &[line, "(\"a\")", "n/a", "--missing"]);
        refused("q,0,1", &[line, "3 fields"]);
        refused("q,0,1,ok,1", &[line, "5 fields"]);
        refused("q,0,1,yes", &["(\"note\")", "--drop"]);
        refused("q,\"0,1,ok", &[line, "quote"]);
        refused("Total,0,1,ok", &[line, "sum"]);
    }
    assert_refused("sex,a\nM,1\nF,0\nM,0\n", plain, &["sex", "--one"]);
    assert_refused("a,b\nyes,1\nno,2\n", plain, &["line 3", "\"2\""]);
    assert_refused("a,a\n1,0\n", plain, &["two variables", "--drop"]);
    assert_refused("a,b\n", plain, &["no rows"]);
    assert_refused("a,b\nNA,NA\n", plain, &["every cell"]);
    assert_refused("\n\n", plain, &["empty"]);
}

#[test]
fn flags_recode_and_drop() {
    let threshold = ReadOptions {
        threshold: Some(2.5),
        missing: strings("-9"),
        drop: strings("age,4"),
        ..ReadOptions::default()
    };
    let table = read_with("a;age;b;c\n2,5;31;-9;x\n2.4;58;7;1\n", &threshold);
    assert_eq!(picture(&table), "1? 01");
    assert_mentions(table.summary, &["at least 2.5", "2 columns dropped: \"age\", \"c\""]);
    assert_refused("a;age;b;c\n1,500;1;1;1\n1;1;1;1\n", &threshold, &["1,500", "ambiguous"]);
    assert_refused("a;years;b;c\n1;1;1;1\n", &threshold, &["--drop \"age\""]);

    let votes = ReadOptions { one: strings("1,2"), zero: strings("6"), ..ReadOptions::default() };
    assert_eq!(picture(&read_with("a,b\n1,6\n2.0,1\n", &votes)), "10 11");
    assert_refused("a,b\n1,6\n0,1\n", &votes, &["line 3", "\"0\""]);

    let agree = ReadOptions { one: strings("agree"), ..ReadOptions::default() };
    assert_eq!(picture(&read_with("a,b\nAgree,differ\ndiffer,differ\n", &agree)), "10 00");
    assert_refused("a,b\nagree,differ\nunsure,agree\n", &agree, &["unsure"]);

    let twice = ReadOptions { one: strings("1"), zero: strings("1.0"), ..ReadOptions::default() };
    assert_refused("1,0\n", &twice, &["more than one"]);
    let nan = ReadOptions { threshold: Some(f64::NAN), ..ReadOptions::default() };
    assert_refused("1,0\n", &nan, &["--threshold"]);
}

#[test]
fn transposing_takes_names_from_the_ids() {
    for (case, mut rng) in seeded(12).enumerate() {
        let expected = random_cells(&mut rng, true);
        let mut written = if case % 2 == 0 { transposed(&expected) } else { expected };
        let line = |(index, row): (usize, &Vec<Option<bool>>)| {
            let fields =
                row.iter().map(|cell| cell.map_or(",NA", |high| [",0", ",1"][high as usize]));
            format!("v{index}{}\n", fields.collect::<String>())
        };
        let text: String = written.iter().enumerate().map(line).collect();
        let mut options = ReadOptions { transpose: true, ..ReadOptions::default() };
        if case % 3 == 0 {
            options.drop = strings("v0");
            written.remove(0);
        }
        let data = read_with(text, &options).data;
        assert!(cells(&data) == transposed(&written));
        assert_eq!(data.names()[0], if case % 3 == 0 { "v1" } else { "v0" });
    }
}

#[test]
fn the_summary_tells_all_that_was_found() {
    let table = read("Title\nid,a,b,c,d\np,1,1,2,2\nq,1,2,1,1\nr,,,,\n,,,,\ns,1,2,NA,NA\n");
    let expected = r#"4 rows, 4 variables, coded 1/2 (2 is +1)
  1 line of title skipped, from "Title"
  1 id column set aside: column 1 ("id")
  1 empty row skipped
  6 missing cells (37.5%), 1 row wholly missing
  1 constant column: "a"
  1 duplicate column: "d" = "c""#;
    assert_eq!(table.summary.to_string(), expected);
}

#[test]
fn baskets_list_their_items() {
    let text = "whole milk,bread\ntea \n\"\"\nbread,tea,bread\n";
    let table = read_table_from(text.as_bytes(), "shop.basket", &ReadOptions::default()).unwrap();
    assert_eq!(table.data.names(), ["bread", "tea", "whole milk"]);
    assert_eq!(picture(&table), "101 010 000 110");

    let mut options = ReadOptions { baskets: true, ..ReadOptions::default() };
    assert_eq!(read_with("10 9\n2\n", &options).data.names(), ["2", "9", "10"]);
    let mut names = tempfile::NamedTempFile::new().unwrap();
    names.write_all(b"whole milk\ntea\nsalt\nbread\n").unwrap();
    options.names = Some(names.path().into());
    assert_eq!(picture(&read_with(text, &options)), "1001 0100 0000 0101");
    assert_refused("tea,jam\n", &options, &["line 1", "jam", "--names"]);
}

#[test]
fn other_programs_files_get_advice() {
    let plain = &ReadOptions::default();
    assert_refused("MATLAB 5.0 MAT-file", plain, &["MATLAB", "writematrix"]);
    assert_refused("$FL2@(#) SPSS DATA FILE", plain, &["SPSS", "CSV"]);
    assert_refused("X\n\0\0\0\x03", plain, &["R file", "write.csv"]);
    assert_refused([1, 0, 2, 0], plain, &["not UTF-8 text"]);
}

#[test]
fn limits_are_refusals() {
    let endless = read_table_from(std::io::repeat(b'x'), "pipe", &ReadOptions::default());
    assert_mentions(endless.unwrap_err(), &["line 1", "64 MiB"]);
    let small = ReadOptions { memory_limit: Some(200), ..ReadOptions::default() };
    assert_eq!(read_with("1,0\n".repeat(512), &small).data.rows(), 512);
    assert_refused("1,0\n".repeat(513), &small, &["memory"]);
}
