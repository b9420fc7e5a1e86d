//! The `spinfit` command, as a shell sees it.

use std::fs;
use std::process::{Command, Output};

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;
use spinfit::files::{ReadOptions, read_model, read_table, write_rows};
use spinfit::ising::{Model, SampleSettings};
use tempfile::TempDir;

const FIT: &str = "fit data.csv --lambda 0.1 -o model.json";
/// Hours of work.
const LONG_FIT: &str = "fit data.csv --lambda 0.001 --tol 0.001 -o model.json";

/// Holds `data.csv`, which has too many variables to enumerate, and the model `pair.json`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let sample = Model::planted(40, 1).unwrap().sample(2000, &SampleSettings::default());
        write_rows(folder.path("data.csv"), &sample.unwrap().data).unwrap();
        folder.write("pair.json", r#"{"fields": [0, 0], "edges": [[0, 1, 0.5]]}"#);
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn model_file(&self) -> Value {
        serde_json::from_str(&self.read("model.json")).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spinfit"));
        command.args(line.split(' ')).current_dir(&self.0).env_remove("RUST_LOG");
        command
    }

    /// Returns standard output and standard error.
    #[track_caller]
    fn run(&self, line: &str, status: i32) -> [String; 2] {
        let Output { stdout, stderr, .. } =
            self.command(line).assert().code(status).get_output().clone();
        [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn a_fit_describes_its_data_and_its_result() {
    let folder = Folder::new();
    let [results, notes] = folder.run(FIT, 0);
    assert_eq!(notes, "2000 rows, 40 variables, coded 0/1 (1 is +1)\n");
    assert!(results.starts_with("converged"), "{results}");
    let model = read_model(folder.path("model.json")).unwrap();
    assert!(model.recovery_of(&Model::planted(40, 1).unwrap()).recall > 0.9);

    assert_eq!(folder.run(&format!("{FIT} --quiet"), 0), ["", ""]);
    assert_eq!(folder.run("fit data.csv --lambda 0.1 -o -", 0)[0], folder.read("model.json"));
    let traced = folder.command(FIT).env("RUST_LOG", "debug").output().unwrap();
    assert_has(&String::from_utf8_lossy(&traced.stderr), "[DEBUG spinfit::");
}

#[test]
fn a_fit_needs_no_flags_and_records_what_it_solved() {
    let folder = Folder::new();
    for (flags, criterion) in [
        ("", serde_json::json!({"name": "ebic"})),
        (
            " --select cv --folds 2 --blocks",
            serde_json::json!({"name": "cross_validation", "folds": 2, "blocks": true}),
        ),
        (" --lambda 0.1 --standardize --refit", Value::Null),
    ] {
        assert_has(&folder.run(&format!("fit data.csv -o model.json{flags}"), 0)[0], "refitted");
        let file = folder.model_file();
        assert!(file["refit"] == true && file["standardized"] == true && file["gamma"] == 0.5);
        assert_eq!(file["path"]["criterion"], criterion);

        let resume = "fit data.csv -o again.json --resume model.json";
        folder.run(&format!("{resume}{flags}"), 0);
        assert_has(&folder.run(&format!("{resume} --select cv"), 2)[1], "--select differs");
    }
}

#[test]
fn a_bootstrap_lists_edges_and_strengths() {
    let folder = Folder::new();
    assert_has(&folder.run("bootstrap data.csv -n 4 -o edges.csv", 0)[0], "4 resamples");
    let table = folder.read("edges.csv");
    assert!(table.matches("\"edge\"").count() >= 78 && table.matches("\"strength\"").count() == 40);
}

#[test]
fn flags_reach_the_reader_and_the_fit() {
    let folder = Folder::new();
    folder.write("coded.csv", "a,b,c\n-3,4,7\n4,4,8\n-3,-3,7\n4,-3,9\n");
    let flags = "--zero -3 --one 4 --drop c --header --standardize --ridge 0.5 --tol 0.1 --seed 9";
    folder.run(&format!("fit coded.csv --lambda 0.2 -o model.json {flags}"), 0);
    let expected = serde_json::json!({"names": ["a", "b"], "plus_one": "4", "lambda": 0.2,
        "standardized": true, "ridge": 0.5, "tolerance": 0.1, "seed": 9});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&folder.model_file()[key], value, "{key}");
    }
}

#[test]
fn one_seed_gives_one_file_on_any_number_of_threads() {
    let folder = Folder::new();
    for line in ["fit data.csv --lambda 0.1", "fit data.csv", "sample pair.json -n 5000"] {
        let file = |flags| folder.run(&format!("{line} -o - --backend cpu {flags}"), 0)[0].clone();
        let first = file("--seed 5 --threads 1");
        assert!(first == file("--seed 5 --threads 2") && first == file("--seed 5 --threads 3"));
        assert!(first != file("--seed 6 --threads 1"));
    }
}

#[test]
fn bad_input_exits_with_2_and_changes_no_file() {
    let folder = Folder::new();
    folder.write("model.json", "earlier");
    folder.write("odd.csv", "a,b\n0,1\n1,0\n0,7\n");
    folder.write("cut.json", r#"{"fields": [0.1, -0."#);
    folder.write("newer.json", r#"{"format_version": 99, "fields": {}}"#);
    let data = folder.read("data.csv");
    for (line, message) in [
        ("fit data.csv --folds 3 -o model.json", "only with --select cv"),
        ("fit data.csv --lambda 1 --select cv -o model.json", "cannot be used with"),
        ("fit data.csv --lambda 1 --gamma 1 -o model.json", "add --refit"),
        ("bootstrap data.csv -n 0 -o model.json", "resamples must number"),
        ("fit data.csv --lambda -1 -o model.json", "lambda must be"),
        ("fit absent.csv --lambda 1 -o model.json", "cannot read absent.csv"),
        ("fit odd.csv --lambda 1 -o model.json", "line 4"),
        ("fit absent.csv --lambda 1 -o absent/model.json", "cannot write"),
        ("fit data.csv --lambda 1 -o ./data.csv", "would overwrite the input"),
        (&format!("{FIT} --max-time 0"), "seconds above 0"),
        (&format!("{FIT} --threads 0"), "threads must be"),
        (&format!("{FIT} --backend cpu --device 0"), "--device"),
        ("sample cut.json -n 1 -o rows.csv", "cut.json: not a model file"),
        ("sample newer.json -n 1 -o rows.csv", "upgrade spinfit"),
        ("sample pair.json -n 0 -o rows.csv", "at least 1"),
        ("sample absent.json -n 1 -o rows.xlsx", ".npy or .csv"),
        ("score pair.json data.csv -o scores.npy", "writes CSV"),
        ("score data.csv pair.json", "expected a JSON object"),
    ] {
        let [results, errors] = folder.run(line, 2);
        assert_has(&errors, message);
        assert_eq!(results, "");
    }
    assert_eq!((folder.read("model.json"), folder.read("data.csv")), ("earlier".into(), data));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 6);
}

#[test]
fn a_fit_out_of_time_writes_its_model_and_exits_with_3() {
    let folder = Folder::new();
    assert_has(&folder.run(&format!("{LONG_FIT} --max-time 0.05 -q"), 3)[1], "not converged");
    assert_eq!(folder.model_file()["status"], "out_of_time");
}

#[test]
fn sampled_rows_follow_the_model() {
    let folder = Folder::new();
    folder.run("sample pair.json -n 10000 --thin 8 -o rows.npy", 0);
    let data = read_table(folder.path("rows.npy"), &ReadOptions::default()).unwrap().data;
    let alike = (0..data.rows()).filter(|&row| data.get(row, 0) == data.get(row, 1)).count();
    let expected = 10_000.0 * (1.0 + 0.5f64.tanh()) / 2.0;
    // The standard error is under 50.
    assert!((alike as f64 - expected).abs() < 5.0 * 50.0, "{alike}");
}

#[test]
fn unmixed_rows_are_written_with_a_warning_and_status_3() {
    let folder = Folder::new();
    let line = "sample pair.json -n 10 --burn-in 0 -o rows.csv -q";
    assert_has(&folder.run(line, 3)[1], "had not mixed");
    assert_eq!(folder.read("rows.csv").lines().count(), 11);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    for line in [FIT, "sample pair.json -n 100000 -o -", "devices"] {
        let (_, pipe) = std::io::pipe().unwrap();
        folder.command(line).stdout(pipe.try_clone().unwrap()).stderr(pipe).assert().success();
    }
}

#[test]
fn a_model_is_scored_predicted_exported_and_reported() {
    let folder = Folder::new();
    folder.write("rows.csv", "x1,x0,age\n1,1,0\nNA,0,1\n");
    let [scores, notes] = folder.run("score pair.json rows.csv", 0);
    assert_has(&scores, "\n1,-0.5,-1.00640886");
    assert_has(&scores, "\n2,\"\",-0.69314718");
    assert_has(&notes, "no variable for \"age\"");
    assert_has(&folder.run("predict pair.json rows.csv", 0)[0], "\n2,\"x1\",0.26894142");
    assert_has(&folder.run("export pair.json --coding 01", 0)[0], "\"x0\",\"x1\",2.0\n");
    folder.run("report pair.json rows.csv -o page.html", 0);
    assert_has(&folder.read("page.html"), "no record of a fit");
    folder.run("report pair.json rows.csv -o rows.csv", 2);

    let [rows, _] = folder.run("sample pair.json -n 50 --given x1=1 -o -", 0);
    assert_eq!(rows.lines().filter(|row| row.ends_with(",1")).count(), 50);
    assert_has(&folder.run("sample pair.json -n 5 --given y=1 -o -", 2)[1], "\"y\"");
    folder.run("sample pair.json -n 5 --given x1=2 -o -", 2);
}

#[test]
fn a_table_is_read_in_the_coding_of_the_fit() {
    let folder = Folder::new();
    folder.write("two.json", r#"{"fields": [1, 1], "edges": [], "plus_one": "2", "legend": {"one": ["2"], "zero": ["1"]}}"#);
    // Alone, these cells would be taken for +1.
    folder.write("ones.csv", "a,b\n1,1\n");
    assert_has(&folder.run("score two.json ones.csv", 0)[0], "\n1,2.0,");
    folder.write("bits.csv", "a,b\n1,1\n0,1\n");
    assert_has(&folder.run("score two.json bits.csv", 2)[1], "--recoded");
    assert_has(&folder.run("score two.json bits.csv --recoded", 0)[0], "\n1,-2.0,");
}

#[test]
fn the_demo_recovers_its_model() {
    let folder = Folder::new();
    let [results, _] = folder.run("demo", 0);
    assert_has(&folder.read("spinfit-demo.html"), "The fit converged.");
    let recall = results.split_once("found ").and_then(|(_, rest)| rest.split_once('%'));
    assert!(recall.unwrap().0.parse::<f64>().unwrap() > 98.0, "{results}");
}

#[test]
fn bench_checks_and_times_every_processor() {
    let folder = Folder::new();
    let has_gpu = cfg!(feature = "gpu") && std::env::var("SPINFIT_SKIP_GPU") != Ok("1".into());
    let (backend, processors) = if has_gpu { ("gpu", 2) } else { ("cpu", 1) };
    let [json, _] = folder.run(&format!("bench --quick --json --threads 1 --backend {backend}"), 0);
    let report: Value = serde_json::from_str(&json).unwrap();
    let rows = |key: &str| report[key].as_array().unwrap();
    assert_eq!(rows("parity").iter().filter(|row| row["passed"] == true).count(), 5 * processors);
    let rates = rows("rates").iter().filter(|row| row["per_second"].as_f64() > Some(0.0));
    assert_eq!(rates.count(), spinfit::bench::KERNELS.len() * processors);
    if has_gpu {
        let is_software = spinfit::devices()[0].kind == spinfit::DeviceKind::Software;
        assert_eq!(rows("processors")[1]["label"], if is_software { "software" } else { "gpu" });
        assert_has(&folder.run("devices", 0)[0], "device 0: ");
        assert_has(&folder.run(&format!("{FIT} --device 999"), 2)[1], "no adapter 999");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_that_fails_exits_with_1_and_keeps_the_earlier_file() {
    let folder = Folder::new();
    folder.write("rows.csv", "earlier");
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" sample pair.json -n 100000 -o rows.csv";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_spinfit")]).current_dir(&folder.0);
    shell.assert().code(1);
    assert_eq!(folder.read("rows.csv"), "earlier");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[cfg(unix)]
mod signals {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Stdio};
    use std::time::Duration;

    use super::*;

    const SIGTERM: i32 = 15;

    fn send(signal: &str, child: &Child) {
        let script = format!("kill -s {signal} {}", child.id());
        Command::new("sh").args(["-c", &script]).assert().success();
    }

    /// Returns once the table's summary shows that reading is over.
    fn start_fitting(mut command: Command) -> Child {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        child
    }

    #[test]
    fn one_signal_saves_the_best_model_so_far() {
        for signal in ["INT", "TERM"] {
            let folder = Folder::new();
            let child = start_fitting(folder.command(LONG_FIT));
            send(signal, &child);
            child.wait_with_output().unwrap().assert().code(3);
            assert_eq!(folder.model_file()["status"], "cancelled");
            assert_eq!(read_model(folder.path("model.json")).unwrap().variables(), 40);
        }
    }

    #[test]
    fn a_killed_fit_resumes_to_a_certified_model_and_spares_an_earlier_file() {
        let folder = Folder::new();
        for (earlier, saved) in [(None, "model.json"), (Some("earlier"), "model.json.checkpoint")] {
            earlier.inspect(|text| folder.write("model.json", text));
            let mut child = start_fitting(
                folder.command("fit data.csv --lambda 0.1 --tol 0.001 -o model.json"),
            );
            let mut note = String::new();
            BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
            child.kill().and_then(|()| child.wait()).unwrap();
            assert_has(&note, saved);
            earlier.inspect(|text| assert_eq!(&folder.read("model.json"), text));
            assert_has(&folder.read(saved), r#""converged":false,"status":"running""#);

            let resume = format!("-o model.json --tol 0.25 --resume {saved}");
            assert_has(
                &folder.run(&format!("fit data.csv --drop x3 {resume}"), 2)[1],
                "other data",
            );
            assert_has(
                &folder.run(&format!("fit data.csv --lambda 0.2 {resume}"), 2)[1],
                "--lambda",
            );
            folder.run(&format!("fit data.csv {resume}"), 0);
            let model = folder.model_file();
            assert!(model["converged"] == true && model["lambda"] == 0.1);
        }
    }

    #[test]
    fn a_second_signal_ends_a_command_that_is_stuck() {
        let folder = Folder::new();
        // Nothing reads this pipe, so writing the model never ends.
        Command::new("mkfifo").arg(folder.path("model.json")).assert().success();
        let mut child = start_fitting(folder.command(LONG_FIT));
        for _ in 0..200 {
            if child.try_wait().unwrap().is_some() {
                break;
            }
            send("TERM", &child);
            std::thread::sleep(Duration::from_millis(100));
        }
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(SIGTERM));
    }

    #[test]
    fn a_signal_while_reading_just_exits() {
        let folder = Folder::new();
        let mut command = folder.command("fit - --lambda 0.1 -o model.json");
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so reading has begun when this returns.
        child.stdin.as_mut().unwrap().write_all(&b"0,1\n".repeat(1 << 19)).unwrap();
        send("TERM", &child);
        assert_eq!(child.wait().unwrap().signal(), Some(SIGTERM));
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
    }
}
