//! The HTML report.

use serde_json::{Value, json};
use spinfit::files::parse_fit;
use spinfit::ising::{Data, FitSettings, Model, SampleSettings, fit};
use spinfit::report::html;

/// The page for a model file, checked against rows that owe it nothing.
fn page(file: &Value, rows: usize) -> String {
    let fit = parse_fit(&file.to_string()).unwrap();
    let cell = |row: usize, k: usize| (row * 7 + k * row / 3).is_multiple_of(5);
    let data = Data::from_fn(rows, fit.model.variables(), cell).unwrap();
    let settings = SampleSettings { thin: Some(1), ..SampleSettings::default() };
    let page = html(&fit, Some(&fit.model.check(&data, &settings).unwrap()));
    assert!(!page.contains("NaN") && !page.contains("inf\""));
    page
}

#[test]
fn the_verdict_claims_only_what_the_file_shows() {
    let certificate = json!({
        "residual": 0.1, "lower_bound": 0, "upper_bound": 0.3, "samples": 9, "mixing_sweeps": 4
    });
    let trace = json!([{"samples": 0, "edges": 0, "drift": 0}, {"samples": 5, "edges": 1, "drift": f64::MAX}]);
    for (record, verdict, is_good) in [
        (json!({}), "no record of a fit", false),
        (json!({"converged": true}), "holds no certificate", false),
        (json!({"status": "out_of_time", "trace": trace}), "did not converge", false),
        (json!({"converged": true, "certificate": certificate}), "The fit converged.", true),
        (
            json!({"converged": true, "certificate": certificate, "method": "pseudolikelihood"}),
            "only approximates",
            false,
        ),
    ] {
        let mut file = record;
        (file["fields"], file["edges"]) = (json!([0, 0]), json!([[0, 1, 1]]));
        let page = page(&file, 20);
        assert!(page.contains(verdict), "{verdict}");
        assert_eq!(page.contains("verdict good"), is_good, "{verdict}");
    }
}

#[test]
fn an_automatic_fit_shows_its_path() {
    let fit = fit(&crate::ising::planted(8, 500, 1).1, &FitSettings::default()).unwrap();
    let page = html(&fit, None);
    assert!(page.contains("the extended BIC chose") && page.contains("pruned and refitted"));
    assert_eq!(page.matches("dot marked").count(), 3);
}

#[test]
fn names_stay_text() {
    let text = "</title><script>\"&";
    let edges = [[0, 1, 1], [1, 2, -1]];
    let file = json!({"fields": [0, 0, 0], "edges": edges, "names": [text, "b", "c"]});
    let page = page(&file, 20);
    assert!(page.contains("&lt;/title&gt;&lt;script&gt;&quot;&amp;") && !page.contains("<script"));
}

#[test]
fn one_variable_and_one_row_make_a_page() {
    assert!(page(&json!({"fields": [1e4], "edges": []}), 1).contains("no edges"));
}

#[test]
fn ten_thousand_variables_with_long_names_fit_in_five_megabytes() {
    let model = Model::planted(10_000, 1).unwrap();
    let names = Vec::from_iter((0..10_000).map(|k| format!("{k:é<100}")));
    let file = json!({"fields": model.fields(), "edges": model.edges(), "names": names});
    let page = page(&file, 100);
    assert!(page.len() < 5_000_000 && page.contains("of 20,000 edges"), "{}", page.len());
}
