//! Tables are matched to models by name and by coding.

use spinfit::files::{ReadOptions, format_fit, parse_model, read_table_from};
use spinfit::ising::{Data, FitSettings, Model, fit};

fn model(names: &str, plus_one: Option<&str>) -> Model {
    let names: Vec<String> = names.split(',').map(String::from).collect();
    let model = Model::new(vec![0.0; names.len()], [(0, 1, 0.5)]).unwrap();
    model.with_plus_one(plus_one.map(String::from)).with_names(names).unwrap()
}

fn read(text: &str, options: &ReadOptions) -> Data {
    read_table_from(text.as_bytes(), "table.csv", options).unwrap().data
}

/// The first row as `model` sees it, or the error.
fn first_row(model: &Model, data: &Data) -> String {
    let digit = |cell: Option<bool>| cell.map_or('?', |is_plus| if is_plus { '1' } else { '0' });
    match model.align(data) {
        Ok(data) => (0..data.variables()).map(|k| digit(data.get(0, k))).collect(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn columns_are_found_by_name_or_else_in_order() {
    for (names, table, expected) in [
        ("a,b,c", "c,d,a,b\n1,1,0,NA", "0?1"),
        ("x0,x1", "x1,x0\n1,0", "01"),
        ("x0,x2", "1,1,0", "10"),
        ("x0,x1", "b,a\n1,0", "10"),
        ("b,a", "1,0", "10"),
        (
            "a,b",
            "a,B\n1,0",
            "the data has no column for \"b\", and the model has no variable for \"B\"",
        ),
        ("a,b", "1,0,1", "the model has 2 variables and the data has 3"),
        ("x0,x1", "1,0,1", "the model has 2 variables and the data has 3"),
        ("a,a", "a,b\n1,0", "two variables have the same name"),
    ] {
        let found = first_row(&model(names, None), &read(table, &ReadOptions::default()));
        assert!(found.starts_with(expected), "{names} and {table:?} gave {found}");
    }
}

#[test]
fn another_coding_is_refused_unless_it_plainly_means_the_same() {
    for (fitted, row, expected) in [
        (Some("1"), "yes,no", "10"),
        (Some("true"), "1,-1", "10"),
        (None, "2,1", "10"),
        (Some("2"), "1,1", "+1 is \"1\" in the data, and was \"2\" in the fit"),
        (Some("1"), "2,1", "+1 is \"2\""),
        (Some("no"), "yes,no", "+1 is \"yes\""),
        (Some("at least 3"), "1,0", "+1 is \"1\""),
    ] {
        let data = read(&format!("a,b\n{row}"), &ReadOptions::default());
        let found = first_row(&model("a,b", fitted), &data);
        assert!(found.starts_with(expected), "{fitted:?} and {row} gave {found}");
    }
}

#[test]
fn a_table_can_be_read_as_the_fit_read_its_own() {
    let list = |values: &str| Vec::from_iter(values.split_whitespace().map(String::from));
    let options = |threshold, one, zero, missing| {
        let [one, zero, missing] = [one, zero, missing].map(list);
        ReadOptions { threshold, one, zero, missing, ..ReadOptions::default() }
    };
    for (options, fitted, row, expected) in [
        (options(None, "", "", ""), "1,2", "1,1", "00"),
        (options(None, "", "", ""), "1,2", "2,-9", "table.csv: line 2"),
        (options(None, "no", "", ""), "no,yes", "yes,no", "01"),
        (options(None, "no", "", ""), "no,yes", "no,no\nmaybe,no", "table.csv: line 3"),
        (options(Some(3.0), "", "", "9"), "1,5", "9,3", "?1"),
        (options(Some(3.0), "", "", ""), "true,1", "false,3", "01"),
        (options(None, "4 5", "1 2", ""), "1,5", "2,1", "00"),
    ] {
        let fit = fit(&read(&format!("a,b\n{fitted}"), &options), &FitSettings::new(1.0)).unwrap();
        let model = parse_model(&format_fit(&fit)).unwrap();
        let options = ReadOptions { header: Some(true), ..ReadOptions::default() }.coded_as(&model);
        let found = read_table_from(format!("a,b\n{row}").as_bytes(), "table.csv", &options)
            .map_or_else(|error| error.to_string(), |table| first_row(&model, &table.data));
        assert!(found.starts_with(expected), "{fitted} and {row} gave {found}");
    }
}
