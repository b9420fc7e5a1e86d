//! The manual, against the product. Every page of `docs/` is found, and every block in it.
//!
//! | Block | Check |
//! |---|---|
//! | `sh`, `console` | Each line that calls `spinfit` or `cargo run` must succeed, unless it is marked `# slow`. Other programs, such as installers, are not run. |
//! | `json` | It is a model file. |
//! | `rust` | `src/manual.rs` makes it a doctest. |

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use assert_cmd::assert::OutputAssertExt;
use spinfit::files::{parse_fit, write_fit};
use spinfit::ising::{FitSettings, fit};
use tempfile::TempDir;

const SPINFIT: &str = env!("CARGO_BIN_EXE_spinfit");

/// Stand-ins for the reader's own files, where a page names one.
const READERS_FILES: [(&str, &str); 4] = [
    ("ratings.csv", "a,b\n1,5\n3,4\n2,2\n5,1\n"),
    ("votes.csv", "senator,a,b,c,d\nAdams,1,6,9,2\nBaker,4,1,1,5\nClark,0,3,6,1\n"),
    ("purchases.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 2 2\n1 1\n2 2\n"),
    ("items.txt", "bread\nmilk\n"),
];

/// Tests start at the root of the package.
fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|found| found == "md"));
    pages.chain(["README.md".into()]).collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| (language.into(), text.into())).collect()
}

/// The page's commands that are to be run, in order.
fn commands(page: &Path) -> Vec<String> {
    let mut commands = Vec::new();
    for (language, text) in blocks(page) {
        let prompt = match language.as_str() {
            "sh" => "",
            "console" => "$ ",
            "json" | "python" | "rust" | "text" | "toml" => continue,
            _ => panic!("{page:?} has a block of {language:?}, which no test knows"),
        };
        let text = text.replace("\\\n", " ");
        let lines = text.lines().filter_map(|line| line.strip_prefix(prompt));
        let wanted = lines.filter(|line| calls_spinfit(line) && !line.contains("# slow"));
        commands.extend(wanted.map(String::from));
    }
    commands
}

fn calls_spinfit(line: &str) -> bool {
    line.split(['|', '&', ';']).any(|command| {
        let words = command.split_whitespace().skip_while(|word| word.contains('='));
        matches!(Vec::from_iter(words)[..], ["spinfit", ..] | ["cargo", "run", ..])
    })
}

/// Calls what `cargo test` has built, in place of a release build.
fn without_cargo(line: &str) -> String {
    let examples = Path::new(SPINFIT).with_file_name("examples");
    match line.strip_prefix("cargo run --release --example ") {
        Some(call) => format!("'{}'/{}", examples.display(), call.replacen(" -- ", " ", 1)),
        None => line.replace("cargo run --release -- ", "spinfit "),
    }
}

/// As much of a checkout as the manual's commands read.
fn checkout() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("examples")).unwrap();
    for file in ["examples/symptoms.csv", "examples/symptoms.json"] {
        fs::copy(file, folder.path().join(file)).unwrap();
    }
    for (name, text) in READERS_FILES {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// It needs the examples, which `cargo test` builds and `cargo test --test suite` does not.
#[test]
fn every_command_succeeds() {
    let programs = Path::new(SPINFIT).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    assert!(!commands(Path::new("README.md")).is_empty());
    for page in pages() {
        let folder = checkout();
        for line in commands(&page) {
            let mut shell = Command::new("sh");
            shell.args(["-c", &without_cargo(&line)]).current_dir(&folder).env("PATH", &path);
            shell.assert().append_context("page", page.display().to_string()).success();
        }
    }
}

#[test]
fn every_json_block_is_a_model_file() {
    let blocks = pages().into_iter().flat_map(|page| blocks(&page));
    let files = blocks.filter(|(language, _)| language == "json");
    let fits: Vec<_> = files.map(|(_, text)| parse_fit(&text).unwrap()).collect();
    assert!(!fits.is_empty());
}

#[test]
fn every_rust_block_is_a_doctest() {
    let included = fs::read_to_string("src/manual.rs").unwrap();
    for page in pages() {
        let has_rust = blocks(&page).iter().any(|(language, _)| language == "rust");
        let is_included = included.contains(&format!("\"../{}\"", page.display()));
        assert!(is_included || !has_rust, "add {page:?} to src/manual.rs");
    }
}

/// The long flags among the words of `texts`.
fn flags<'a>(texts: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let words = texts.flat_map(|text| text.split([' ', '`', ',']));
    words.filter(|word| word.starts_with("--")).map(String::from).collect()
}

/// The flags in the first columns of the tables in `text`.
fn tabulated_flags(text: &str) -> BTreeSet<String> {
    flags(text.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next()))
}

fn help(arguments: &[&str]) -> String {
    let mut command = Command::new(SPINFIT);
    String::from_utf8(command.args(arguments).arg("-h").output().unwrap().stdout).unwrap()
}

#[test]
fn the_tables_of_flags_agree_with_the_help() {
    let page = fs::read_to_string("docs/command-line.md").unwrap();
    let section = |name: &str| {
        let is_named = |text: &&str| text.lines().take(1).any(|heading| heading.contains(name));
        let found = page.split("\n## ").skip(1).find(is_named);
        tabulated_flags(found.unwrap_or_else(|| panic!("no section is headed {name}")))
    };
    let reading = tabulated_flags(&fs::read_to_string("docs/data.md").unwrap());
    let shared = &section("Shared flags") | &reading;

    let overview = help(&[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let mut unseen = shared.clone();
    for command in commands.filter(|command| *command != "help") {
        let help = help(&[command]);
        let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let mut offered = flags(options.filter_map(|line| line.split("  ").next()));
        offered.remove("--help");
        unseen = &unseen - &offered;
        let inherited =
            if command == "bootstrap" { &shared | &section("fit") } else { shared.clone() };
        assert_eq!(&offered - &inherited, section(command), "{command}: the help, then the page");
    }
    assert!(unseen.is_empty(), "no command takes {unseen:?}");
}

#[test]
fn every_key_of_a_model_file_is_described() {
    let fit = fit(&crate::ising::planted(30, 500, 1).1, &FitSettings::default()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    write_fit(&path, &fit).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let page = fs::read_to_string("docs/model-file.md").unwrap();
    for key in file.as_object().unwrap().keys() {
        assert!(page.contains(&format!("`{key}`")), "docs/model-file.md lacks {key}");
    }
}
