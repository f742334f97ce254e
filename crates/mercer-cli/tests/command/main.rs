//! The `mercer` binary, run as a user runs it.

mod batches;
mod explain;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod formats;
mod libsvm;
mod machines;
mod models;
mod process;
mod report;
mod tables;
mod time_order;
mod tuning;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder in which commands run.
struct Folder(TempDir);

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with<const N: usize>(files: [(&str, &str); N]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.into_iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mercer"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let outcome = Outcome {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert_eq!(outcome.status, Some(status), "{line}: {outcome:?}");
        outcome
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        self.exits(0, line)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).stdout).unwrap()
    }

    /// The numbers that a command writes as CSV, row after row.
    #[track_caller]
    fn numbers(&self, line: &str) -> Vec<f64> {
        let csv = self.run(line).stdout;
        csv.lines()
            .skip(1)
            .flat_map(|row| row.split(','))
            .map(|cell| cell.parse().unwrap())
            .collect()
    }

    #[track_caller]
    fn fails(&self, status: i32, line: &str, message: &str) {
        let outcome = self.exits(status, line);
        assert!(outcome.stdout.is_empty(), "{outcome:?}");
        outcome.assert_tells(message);
    }
}

impl Outcome {
    #[track_caller]
    fn assert_tells(&self, message: &str) {
        assert!(self.stderr.contains(message), "{message:?} is not in {self:?}");
    }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}
