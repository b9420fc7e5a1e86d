//! Any text is a valid model or an error.

#![no_main]

use spinfit::files::{parse_fit, parse_model};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(model) = parse_model(text) else { return };
    assert_eq!(model.names().len(), model.variables());
    assert!(model.fields().iter().all(|field| field.is_finite()));
    for edge in model.edges() {
        assert!(edge.i < edge.j && edge.j < model.variables() && edge.coupling.is_finite());
        assert_eq!(model.coupling(edge.j, edge.i), edge.coupling);
    }
    if let Ok(fit) = parse_fit(text) {
        assert_eq!(fit.model, model);
        assert_eq!(fit.advice().is_none(), fit.converged());
    }
});
