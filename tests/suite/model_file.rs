//! The model file.

use std::fs;

use serde_json::{Map, Value};
use spinfit::files::{parse_fit, parse_model, read_fit, write_fit};
use spinfit::ising::{self, FitSettings};
use spinfit::optim::Status;

use crate::ising::planted;

#[test]
fn a_fit_reads_back_whole_and_needs_none_of_its_record() {
    let data = planted(30, 500, 1).1.with_plus_one("yes".into());
    let edge_weights = vec![(0, 1, f64::INFINITY), (2, 3, 0.5)];
    let settings = FitSettings { edge_weights, ridge: 0.01, seed: 7, ..FitSettings::new(0.15) };
    let fit = ising::fit(&data, &settings).unwrap();
    assert_eq!(fit.trace.last().unwrap().edges, fit.model.edges().len());

    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["first.json", "second.json"].map(|name| folder.path().join(name));
    write_fit(&first, &fit).unwrap();
    let read = read_fit(&first).unwrap();
    assert_eq!(read.model.plus_one(), Some("yes"));
    assert_eq!((&read.model, &read.settings, &read.trace), (&fit.model, &settings, &fit.trace));
    assert_eq!((read.status, read.certificate, read.rows), (fit.status, fit.certificate, 500));
    write_fit(&second, &read).unwrap();
    let text = fs::read_to_string(first).unwrap();
    assert_eq!(fs::read_to_string(second).unwrap(), text);

    let keys: Map<String, Value> = serde_json::from_str(&text).unwrap();
    for key in keys.keys() {
        let mut rest = keys.clone();
        rest.remove(key);
        let is_needed = key == "fields" || key == "edges";
        assert_eq!(parse_fit(&Value::from(rest).to_string()).is_err(), is_needed, "{key}");
    }
}

#[test]
fn a_hand_written_file_claims_nothing() {
    let fit = parse_fit(r#"{"fields": [0, 1], "edges": [[1, 0, 2]], "note": "mine"}"#).unwrap();
    assert_eq!((fit.status, fit.model.plus_one(), fit.certificate), (Status::Unknown, None, None));
    let newer = parse_model(r#"{"format_version": 2, "fields": {}}"#).unwrap_err();
    assert!(newer.to_string().contains("upgrade"));
}
