//! Exported models, read back by other code.

use std::fs;
use std::io::{Cursor, Read};

use approx::assert_abs_diff_eq;
use quick_xml::events::Event;
use spinfit::files::{Coding, ExportOptions, Listing, export};
use spinfit::ising::{Data, Model, SampleSettings};

const NAMES: [&str; 3] = ["=1+1", "a \"b\", <c> & é", "bell\u{7}"];

fn model() -> Model {
    let model = Model::new(vec![0.1, -0.2, 0.7], [(0, 1, 0.25), (1, 2, -0.5)]).unwrap();
    model.with_names(NAMES.map(String::from).into()).unwrap()
}

fn exported(name: &str, coding: Coding, listing: Listing) -> spinfit::Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    export(&path, &model(), ExportOptions { coding, listing }).map(|()| fs::read(path).unwrap())
}

fn sheet(coding: Coding, listing: Listing) -> Vec<Vec<String>> {
    let bytes = exported("model.csv", coding, listing).unwrap();
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&bytes[..]);
    reader.into_deserialize().map(Result::unwrap).collect()
}

#[test]
fn both_codings_give_the_same_probabilities() {
    let every_state = Data::from_fn(8, 3, |row, k| row >> k & 1 == 1).unwrap();
    let scores = model().score(&every_state, &SampleSettings::default()).unwrap();
    for (coding, values) in [(Coding::Spin, [-1.0, 1.0]), (Coding::ZeroOne, [0.0, 1.0])] {
        let [fields, matrix] = [Listing::Fields, Listing::Matrix].map(|each| sheet(coding, each));
        let cell =
            |sheet: &[Vec<String>], i: usize, j: usize| sheet[i + 1][j + 1].parse::<f64>().unwrap();
        let weight = |state: usize| {
            let x = |k: usize| values[state >> k & 1];
            let pull = |i| (0..3).map(|j| cell(&matrix, i, j) * x(j) / 2.0).sum::<f64>();
            (0..3).map(|i| x(i) * (cell(&fields, i, 0) + pull(i))).sum::<f64>().exp()
        };
        let total: f64 = (0..8).map(weight).sum();
        for (state, score) in scores.rows.iter().enumerate() {
            let probability = score.log_probability.exp();
            assert_abs_diff_eq!(weight(state) / total, probability, epsilon = 1e-12);
        }
    }
}

#[test]
fn an_edge_list_states_its_coding_and_keeps_names_as_text() {
    let expected = [
        ["source", "target", "W (coding 0/1)"],
        ["'=1+1", NAMES[1], "1.0"],
        [NAMES[1], NAMES[2], "-2.0"],
    ];
    assert_eq!(sheet(Coding::ZeroOne, Listing::Edges), expected);
}

#[test]
fn arrays_hold_the_model() {
    let bytes = exported("model.npz", Coding::Spin, Listing::Edges).unwrap();
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let mut array = |name: &str| {
        let mut bytes = Vec::new();
        archive.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut bytes).unwrap();
        npyz::NpyFile::new(Cursor::new(bytes)).unwrap()
    };
    assert_eq!(array("coding").into_vec::<String>().unwrap(), ["-1/+1"]);
    assert_eq!(array("names").into_vec::<String>().unwrap(), NAMES);
    assert_eq!(array("fields").into_vec::<f64>().unwrap(), model().fields());
    assert_eq!(array("edges").into_vec::<i64>().unwrap(), [0, 1, 1, 2]);
    assert_eq!(array("couplings").into_vec::<f64>().unwrap(), [0.25, -0.5]);
}

#[test]
fn graphml_is_well_formed_whatever_the_names() {
    let text = String::from_utf8(exported("model.GraphML", Coding::Spin, Listing::Edges).unwrap())
        .unwrap();
    assert!(text.contains("&lt;c&gt; &amp; é") && text.contains("bell\u{fffd}"), "{text}");
    let mut reader = quick_xml::Reader::from_str(&text);
    let events =
        std::iter::from_fn(|| Some(reader.read_event().unwrap()).filter(|e| *e != Event::Eof));
    // The file, its graph and its coding, three for each node, and two for each edge.
    assert_eq!(events.filter(|event| matches!(event, Event::Start(_))).count(), 3 + 3 * 3 + 2 * 2);
}

#[test]
fn formats_that_cannot_hold_the_listing_are_refused() {
    assert!(exported("model.xlsx", Coding::Spin, Listing::Edges).is_err());
    assert!(exported("model.graphml", Coding::Spin, Listing::Matrix).is_err());
}
