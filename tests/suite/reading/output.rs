//! Writing rows, and where they may go.

use std::fs;

use spinfit::files::{check_writable, read_table, write_rows};

use super::*;

fn data(cells: &Cells) -> Data {
    Data::from_fn_with_missing(cells.len(), cells[0].len(), |row, k| cells[row][k]).unwrap()
}

fn small() -> Data {
    Data::from_fn(2, 2, |row, variable| row == variable).unwrap()
}

#[test]
fn written_rows_read_back() {
    let folder = tempfile::tempdir().unwrap();
    for (case, mut rng) in seeded(24).enumerate() {
        let data = data(&random_cells(&mut rng, case % 2 == 0));
        for name in ["rows.csv", "rows.NPY"] {
            let path = folder.path().join(name);
            write_rows(&path, &data).unwrap();
            assert!(
                read_table(&path, &ReadOptions::default()).unwrap().data == data,
                "case {case}"
            );
        }
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    assert_mentions(write_rows(folder.path().join("a.xlsx"), &small()).unwrap_err(), &[".csv"]);
}

#[test]
fn names_stay_text_and_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.csv");
    let names = ["=1+1", "@x", "-a", "1", "0", "yes", "NA", "'q'", "a,\"b\"\nc", "x;=y", "id", "é"];
    let named = |names: &[&str]| {
        let data =
            Data::from_fn(4, names.len(), |row, variable| (row + variable) % 3 == 0).unwrap();
        data.with_names(names.iter().map(|&name| name.into()).collect()).unwrap()
    };
    for names in names.chunks(1).chain(names.chunks(2)).chain([&names[..]]) {
        write_rows(&path, &named(names)).unwrap();
        assert_eq!(read_table(&path, &ReadOptions::default()).unwrap().data, named(names));
    }
    assert!(fs::read_to_string(&path).unwrap().starts_with(r#""'=1+1","'@x","'-a","'1","#));
}

#[test]
fn an_output_is_checked_without_being_touched() {
    let folder = tempfile::tempdir().unwrap();
    let [input, link, output] = ["in.csv", "link.csv", "out.csv"].map(|n| folder.path().join(n));
    fs::write(&input, "kept").unwrap();
    fs::hard_link(&input, &link).unwrap();
    check_writable(&output, &[&input]).unwrap();
    assert_mentions(check_writable(&link, &[&input]).unwrap_err(), &["overwrite the input"]);
    assert_mentions(
        check_writable(output.join("deeper"), &[&input]).unwrap_err(),
        &["cannot write"],
    );
    assert_mentions(check_writable(&folder, &[&input]).unwrap_err(), &["directory"]);
    assert_eq!(fs::read_to_string(&input).unwrap(), "kept");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn links_and_pipes_are_written_through() {
    use std::os::fd::AsRawFd;

    let folder = tempfile::tempdir().unwrap();
    let (link, file) = (folder.path().join("link.csv"), folder.path().join("file.csv"));
    std::os::unix::fs::symlink("file.csv", &link).unwrap();
    write_rows(&link, &small()).unwrap();
    let text = "\"x0\",\"x1\"\n1,0\n0,1\n";
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&file).unwrap(), text);

    let (reader, writer) = std::io::pipe().unwrap();
    write_rows(format!("/dev/fd/{}", writer.as_raw_fd()), &small()).unwrap();
    drop(writer);
    assert_eq!(std::io::read_to_string(reader).unwrap(), text);

    // As `>> file.csv` leaves standard output.
    let appending = fs::File::options().append(true).open(&file).unwrap();
    write_rows(format!("/dev/fd/{}", appending.as_raw_fd()), &small()).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), text.repeat(2));
}
