//! NumPy, SciPy and Matrix Market files.

use npyz::{Order, WriterBuilder};
use spinfit::files::{self, DenseReader};

use super::*;

/// An array as the npyz crate writes it.
fn npy<T: npyz::Serialize>(
    dtype: &str,
    shape: &[usize],
    order: Order,
    values: impl IntoIterator<Item = T>,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let shape: Vec<_> = shape.iter().map(|&size| size as u64).collect();
    let dtype = npyz::DType::Plain(dtype.parse().unwrap());
    let options = npyz::WriteOptions::new().dtype(dtype).shape(&shape).order(order);
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
    bytes
}

fn vector(values: &[i32]) -> Vec<u8> {
    npy("<i4", &[values.len()], Order::C, values.iter().copied())
}

#[test]
fn any_type_and_order_gives_the_same_cells() {
    for (case, mut rng) in seeded(140).enumerate() {
        let mut expected = random_cells(&mut rng, case % 7 >= 5);
        let transpose = rng.random();
        let written = if transpose { transposed(&expected) } else { expected.clone() };
        let shape = &[written.len(), written[0].len()];
        let order = if rng.random() { Order::C } else { Order::Fortran };
        let stored = if order == Order::C { written } else { transposed(&written) }.concat();
        let highs = stored.iter().map(|&cell| cell == Some(true));
        let floats = stored.iter().map(|cell| cell.map_or(f32::NAN, f32::from));
        let mut bytes = match case % 7 {
            0 => npy("|b1", shape, order, highs),
            1 => npy("|u1", shape, order, highs.map(|high| 1 + u8::from(high))),
            2 => npy("|i1", shape, order, highs.map(|high| 2 * i8::from(high) - 1)),
            3 => npy(">u2", shape, order, highs.map(u16::from)),
            4 => npy("<i8", shape, order, highs.map(|high| 2 * i64::from(high) - 1)),
            5 => npy("<f4", shape, order, floats),
            _ => npy(">f8", shape, order, floats.map(|float| f64::from(float) + 1.0)),
        };
        if rng.random() {
            bytes = zipped(&[("labels.npy", vector(&[4, 5])), ("rows.npy", bytes)]);
        }
        let mut options = ReadOptions { transpose, ..ReadOptions::default() };
        if rng.random() {
            options.drop = strings("x1");
            expected.iter_mut().for_each(|row| _ = row.remove(1));
        }
        assert!(cells(&read_with(bytes, &options).data) == expected, "case {case}");
    }
}

#[test]
fn arrays_are_refused_with_the_cause() {
    let plain = &ReadOptions::default();
    let values = [0u8, 1, 1, 0, 7, 1];
    let good = npy("|u1", &[2, 2], Order::C, [0u8, 1, 1, 0]);
    assert_refused(npy("|u1", &[2, 3], Order::C, values), plain, &["row 2, column 2", "\"7\""]);
    assert_refused(npy("|u1", &[2, 3], Order::Fortran, values), plain, &["row 1, column 3"]);
    assert_refused(npy("|u1", &[1, 2, 3], Order::C, values), plain, &["[1, 2, 3]"]);
    assert_refused(npy::<u8>("|u1", &[0, 3], Order::C, []), plain, &["no rows"]);
    assert_refused(npy("|S1", &[1, 1], Order::C, ["a"]), plain, &["S1", "astype"]);
    assert_refused(&good[..good.len() - 1], plain, &["less than its header"]);
    assert_refused([&good[..], &[1]].concat(), plain, &["more than its header"]);

    let two = zipped(&[("a.npy", good), ("b.npy", npy("|u1", &[1, 2], Order::C, [1u8, 1]))]);
    assert_refused(&two, plain, &["--array", "\"a\", \"b\""]);
    let options = ReadOptions { array: Some("b".into()), ..ReadOptions::default() };
    assert_eq!(picture(&read_with(two, &options)), "11");
}

#[test]
fn a_header_that_lies_about_its_size_is_refused() {
    let claiming = |shape: &str| {
        let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({shape}), }}\n");
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), &[0, 1]].concat()
    };
    let plain = &ReadOptions::default();
    assert_refused(claiming("1000000, 20"), plain, &["less than its header"]);
    assert_refused(claiming("2000000000, 1000000"), plain, &["memory"]);
    assert_refused(claiming("2, 5000000"), plain, &["limit", "--transpose"]);
    assert_refused(claiming("99999999999, 99999999999"), plain, &["shape"]);
    let market = "%%MatrixMarket matrix coordinate pattern general\n2000000000 1000000 1\n1 1\n";
    assert_refused(market, plain, &["memory"]);
}

#[test]
fn a_threshold_is_met_at_the_precision_stored() {
    let options = ReadOptions { threshold: Some(0.7), ..ReadOptions::default() };
    let bytes = npy("<f4", &[1, 3], Order::C, [0.7f32, 0.69, f32::NAN]);
    let table = read_with(bytes, &options);
    assert_eq!((picture(&table).as_str(), table.data.plus_one()), ("10?", "at least 0.7"));
    let options = ReadOptions { missing: strings("-99.9"), ..options };
    let bytes = npy("<f4", &[1, 2], Order::C, [-99.9f32, -99.8]);
    assert_eq!(picture(&read_with(bytes, &options)), "?0");
}

#[test]
fn an_array_in_memory_may_come_in_any_pieces() {
    for (case, mut rng) in seeded(60).enumerate() {
        let expected = random_cells(&mut rng, true);
        let (order, stored) = match case % 2 {
            0 => (files::Order::Rows, expected.concat()),
            _ => (files::Order::Columns, transposed(&expected).concat()),
        };
        let threshold = (case % 3 == 0).then_some(0.5);
        let options = ReadOptions { threshold, missing: strings("-9"), ..ReadOptions::default() };
        let shape = [expected.len(), expected[0].len()];
        let mut reader = DenseReader::new(shape, order, &[], &options).unwrap();
        for piece in stored.chunks(rng.random_range(1..6000)) {
            let numbers = Vec::from_iter(piece.iter().map(|cell| cell.map_or(-9, i64::from)));
            let floats = Vec::from_iter(piece.iter().map(|cell| cell.map_or(f32::NAN, f32::from)));
            let pushed = match rng.random_range(0..3) {
                0 => reader.push_numbers(&numbers),
                1 => reader.push_numbers(&floats),
                _ => reader.push_categories(&["No", "yes ", "unused"], &numbers),
            };
            pushed.unwrap();
        }
        assert!(cells(&reader.finish().unwrap().data) == expected, "case {case}");
    }
}

#[test]
fn an_array_in_memory_is_refused_with_the_cause() {
    let (names, plain) = (strings("a,b"), ReadOptions::default());
    let reader = || DenseReader::new([2, 2], files::Order::Columns, &names, &plain).unwrap();
    let odd = reader().push_categories(&["no", "maybe"], &[0, 0, 1, 0]).unwrap_err();
    assert_mentions(odd, &["row 1, column 2", "\"b\"", "\"maybe\""]);
    assert_mentions(reader().push_numbers(&[0.0, f64::INFINITY]).unwrap_err(), &["row 2", "inf"]);
    assert_mentions(reader().push_categories(&["no"], &[1]).unwrap_err(), &["categories"]);
    assert_mentions(reader().push_numbers(&[true; 5]).unwrap_err(), &["shape"]);
    assert_mentions(reader().finish().unwrap_err(), &["lacks 4 cells"]);
}

#[test]
fn a_damaged_serialised_table_is_refused() {
    let data = Data::from_fn_with_missing(3, 2, |row, k| (row != k).then_some(true)).unwrap();
    let sent = serde_json::to_value(&data).unwrap();
    assert_eq!(serde_json::from_value::<Data>(sent.clone()).unwrap(), data);
    for (place, value) in [("/rows", 2), ("/rows", 513), ("/rows", 0), ("/ones/0", 1)] {
        let mut damaged = sent.clone();
        *damaged.pointer_mut(place).unwrap() = value.into();
        assert_mentions(serde_json::from_value::<Data>(damaged).unwrap_err(), &["damaged"]);
    }
}

fn scipy(format: &str, indices: [(&str, &[i32]); 2], data: &[i32]) -> Vec<u8> {
    zipped(&[
        ("format.npy", npy("|S3", &[], Order::C, [format])),
        ("shape.npy", vector(&[3, 4])),
        ("data.npy", vector(data)),
        (indices[0].0, vector(indices[0].1)),
        (indices[1].0, vector(indices[1].1)),
    ])
}

#[test]
fn sparse_formats_agree() {
    let csr =
        |starts, columns| scipy("csr", [("indptr.npy", starts), ("indices.npy", columns)], &[1; 3]);
    let market = |rest: &str| format!("%%MatrixMarket matrix {rest}").into_bytes();
    for bytes in [
        csr(&[0, 2, 2, 3], &[0, 3, 1]),
        scipy("csc", [("indptr.npy", &[0, 1, 2, 2, 3]), ("indices.npy", &[0, 2, 0])], &[1; 3]),
        scipy("coo", [("row.npy", &[2, 0, 1, 0]), ("col.npy", &[1, 3, 1, 0])], &[1, 1, 0, 1]),
        market("coordinate pattern general\n% note\n3 4 3\n1 1\n1 4\n3 2\n"),
        market("coordinate real general\n3 4 3\n1 1 1.0\n1 4 1e0\n3 2 1\n"),
        market("array integer general\n3 4\n1\n0\n0\n0\n0\n1\n0\n0\n0\n1\n0\n0\n"),
    ] {
        assert_eq!(picture(&read(&bytes)), "1001 0000 0100");
        let flipped = ReadOptions { transpose: true, one: strings("0"), ..ReadOptions::default() };
        assert_eq!(picture(&read_with(&bytes, &flipped)), "011 110 111 011");
    }
    assert_eq!(picture(&read(market("array real symmetric\n2 2\n0\n1\nnan\n"))), "01 1?");

    let plain = &ReadOptions::default();
    assert_refused(csr(&[0, 2, 2, 9], &[0, 3, 1]), plain, &["disagree"]);
    assert_refused(csr(&[0, 2, 2, 3], &[0, 4, 1]), plain, &["row 1, column 5", "outside"]);
    assert_refused(csr(&[0, 2, 2, 3], &[3, 3, 1]), plain, &["twice"]);
    assert_refused(market("coordinate pattern general\n3 4 2\n1 1\n"), plain, &["1 of 2"]);
    assert_refused(market("coordinate real general\n3 4 1\n1 2 5\n"), plain, &["line 3", "\"5\""]);
    assert_refused(market("coordinate real general\n3 4 1\n1 2 2\n"), plain, &["left out"]);
}
