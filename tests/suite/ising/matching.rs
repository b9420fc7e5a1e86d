//! Tables are matched to models by name and by coding.

use spinfit::files::{ReadOptions, read_table_from};
use spinfit::ising::{Data, Model};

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
    for (fitted, row, expected) in [
        ("2", "1,1", "00"),
        ("no", "yes,no", "01"),
        ("at least 3", "4,2", "10"),
        ("at least 3, true", "false,3", "01"),
        ("4, 5", "1,5", "01"),
    ] {
        let model = model("a,b", Some(fitted));
        let data = read(&format!("a,b\n{row}"), &ReadOptions::default().coded_as(&model));
        assert_eq!(first_row(&model, &data), expected, "{fitted}");
    }
}
