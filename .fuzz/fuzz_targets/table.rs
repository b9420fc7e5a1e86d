//! Any bytes are a table or an error. The first byte chooses the options.

#![no_main]

use std::io::Read;

use spinfit::files::{ReadOptions, read_table_from};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&flags, bytes)) = input.split_first() else { return };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let listed = |bit: u8, value: &str| Vec::from_iter(flag(bit).then(|| value.to_owned()));
    let options = ReadOptions {
        threshold: flag(0).then_some(1.5),
        one: listed(1, "2"),
        missing: listed(2, "0"),
        drop: listed(3, "2"),
        transpose: flag(4),
        baskets: flag(5),
        header: flag(6).then_some(flag(2)),
        memory_limit: Some(1 << 20),
        ..ReadOptions::default()
    };
    // Only lines after those that set the layout reach the fast scanner.
    let rows = (0..if flag(7) { 200 } else { 0 }).map(|row| format!("{row},0,1,0,1,0,1,0,1,0\n"));
    let opening: String = rows.collect();
    if let Ok(table) = read_table_from(opening.as_bytes().chain(bytes), "input", &options) {
        assert_eq!(table.data.names().len(), table.data.variables());
        assert!(table.data.unobserved_rows() < table.data.rows());
    }
});
