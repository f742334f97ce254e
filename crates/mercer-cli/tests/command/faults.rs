//! Closed pipes, full disks, kills, damaged models, and input past the limits.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Output, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Folder;

const TRAIN: &str = "train t --model svm --gamma 1 -C 1 --probabilities";

/// Every command, each with something to print, and some with a warning.
const LINES: [&str; 14] = [
    "train t --model svm --gamma 1 -C 1 --max-iter 1 -o new",
    "predict m t",
    "predict m t --json",
    "evaluate m t",
    "explain m t --row 1",
    "report m t -o page",
    "inspect m",
    "inspect m --json",
    "check-kernel t --kernel rbf",
    "import-libsvm text -o new",
    "export-libsvm m",
    "completions bash",
    "--help",
    "--version",
];

/// Rows `t`, their model `m`, and that as LIBSVM's `text`.
fn folder() -> Folder {
    let rows = String::from_iter((0..300).map(|i| format!("{} 1:{i} 2:{}\n", i % 2, i % 7)));
    let folder = Folder::with([("t", &rows)]);
    folder.run(&format!("{TRAIN} -o m"));
    folder.run("export-libsvm m -o text");
    folder
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// Runs the line after the shell's `setup`, which sets its limits.
fn capped(folder: &Folder, setup: &str, line: &str) -> (Option<i32>, String) {
    let script = format!("{setup}; exec \"$0\" {line}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_mercer")]).current_dir(folder.path(""));
    let Output { status, stderr, .. } = shell.output().unwrap();
    (status.code(), String::from_utf8(stderr).unwrap())
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let folder = folder();
    for line in LINES {
        let open = folder.run(line);
        let output = folder.command(line).stdout(closed_pipe()).output().unwrap();
        assert!(output.status.success() && output.stderr == open.stderr.as_bytes(), "{output:?}");
    }
    for (line, status) in
        LINES.map(|line| (line, 0)).into_iter().chain([("inspect t", 1), ("?", 2)])
    {
        let mut command = folder.command(line);
        let found = command.stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
        assert_eq!(found.code(), Some(status), "{line}");
    }
}

#[test]
fn a_full_standard_output_is_a_failure() {
    let folder = folder();
    for line in LINES {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = folder.command(line).stdout(full).output().unwrap();
        let told = String::from_utf8_lossy(&output.stderr).contains("standard output: No space");
        assert!(told && output.status.code() == Some(1), "{line}: {output:?}");
    }
}

#[test]
fn a_full_disk_or_a_kill_while_writing_leaves_the_old_file() {
    let folder = folder();
    folder.write("old", "precious");
    for line in [TRAIN, "import-libsvm text", "export-libsvm m", "predict m t --json", "report m t"]
    {
        let (line, count) =
            (format!("{line} -o old"), || fs::read_dir(folder.path("")).unwrap().count());
        // Past this limit a write fails, or if the signal is not ignored, kills the process.
        let before = count();
        let (status, told) = capped(&folder, "ulimit -f 1; trap '' XFSZ", &line);
        assert!(status == Some(1) && told.contains("old: File too large"), "{line}: {told}");
        assert_eq!(count(), before);
        assert_eq!(capped(&folder, "ulimit -f 1; ulimit -c 0", &line).0, None, "{line}");
        assert_eq!(folder.read("old"), b"precious");
    }
}

#[test]
fn every_command_names_a_model_that_it_cannot_open() {
    let folder = folder();
    let sound = folder.read("m");
    let version = sound.windows(10).position(|bytes| bytes == br#"version\":"#).unwrap() + 10;
    let with = |at: usize, byte: u8| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    let last = sound.len() - 1;
    for (bytes, cause) in [
        (Vec::new(), "the model is truncated or damaged: it has only 0 bytes"),
        (sound[..last].to_vec(), "the model is truncated or damaged"),
        (with(last, !sound[last]), "the model is truncated or damaged: its checksum"),
        (with(version, b'9'), "the model has format version 9"),
        (folder.read("text"), "this is not a Mercer model"),
    ] {
        folder.write("m", bytes);
        for line in LINES.into_iter().filter(|line| line.split(' ').nth(1) == Some("m")) {
            folder.fails(1, line, &format!("error: m: {cause}"));
        }
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A gigabyte of memory, and 20 s of CPU time.
const CAPS: &str = "ulimit -v 1000000; ulimit -t 20";

#[test]
fn input_past_the_limits_is_refused_within_caps_on_memory_and_time() {
    let folder = folder();
    let idx = |extent: u32| [[0, 0, 8, 2], extent.to_be_bytes(), extent.to_be_bytes()].concat();
    folder.write("vast", idx(u32::MAX));
    folder.write("hollow", idx(1 << 20));
    folder.write("hollow.gz", gzip(&idx(1 << 20)));
    folder.write("index", "1 4294967295:1\n");
    folder.write("ids", String::from_iter((0..50_000).map(|i| format!("{i} 1:{i}\n"))));
    folder.write("pairs", String::from_iter((0..6000).map(|i| format!("{} 1:{i}\n", i / 2))));
    folder.write("long.gz", gzip(&"1 1:1 2:2\n".repeat(100_000).into_bytes()).repeat(2000));
    folder.write("line.gz", gzip(&[b'1'; 1 << 20]).repeat(2000));
    for (line, cause) in [
        ("predict m vast", "at most 4294967295 rows"),
        ("predict m hollow", "but 0 values follow"),
        ("predict m hollow.gz", "but 0 values follow"),
        ("train index -o new", "needs a whole index from 0 to 4294967294"),
        ("train ids --task classify -o new", "50000 classes in 50000 rows; is it an id?"),
        ("evaluate m ids", "the labels have 50000 classes"),
        ("train pairs --task classify --model svm -C 1 --gamma 1 -o new", "have at most 2048"),
        ("train long.gz -o new --memory-limit 50MB", "more than the memory limit of 50.0 MB"),
        ("report m long.gz -o new --memory-limit 50MB", "more than the memory limit"),
        ("check-kernel long.gz --memory-limit 50MB", "more than the memory limit"),
        ("predict m line.gz", "line 1: the line is longer than 256 MiB"),
        ("inspect /dev/zero", "not a Mercer model"),
    ] {
        let threads = if line.starts_with("inspect") { "" } else { "--threads 1" };
        let (status, told) = capped(&folder, CAPS, &format!("{line} {threads}"));
        assert!(status == Some(1) && told.contains(cause), "{line}: {told}");
    }
    assert_eq!(capped(&folder, CAPS, "explain m long.gz --row 2 --threads 1").0, Some(0));
}

#[test]
fn the_greatest_index_costs_no_more_than_any_other() {
    let row = |i: usize| format!("{} {}:{i} 4294967294:{}\n", i % 2, 1 + i % 3, 1 + i % 5);
    let folder = Folder::with([("t", &String::from_iter((0..20).map(row)))]);
    for model in ["", "--model svm --kernel linear -C 1", "--model knn --scale standard"] {
        let train = format!("train t -o m {model}");
        for line in [&train, "evaluate m t", "explain m t --row 1", "report m t -o page"] {
            let (status, told) = capped(&folder, CAPS, &format!("{line} --threads 1"));
            assert_eq!(status, Some(0), "{line} {model}: {told}");
        }
    }
}
