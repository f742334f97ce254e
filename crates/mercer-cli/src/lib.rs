//! Mercer's command line, as a library so that the Python package can ship it too. The command
//! is promised, and the library is not.
//!
//! Imports run one way: `commands`, `report`, `output`, `input`, `flags`, `failure`. The numerics are
//! all in `mercer`, and the file formats in `mercer-io`.

mod commands;
mod failure;
mod flags;
mod input;
mod output;
mod report;

use std::ffi::OsString;

use clap::Parser;

use commands::Command;
use failure::Failure;

/// Kernel methods without the n × n wall.
#[derive(Debug, Parser)]
#[command(name = "mercer", bin_name = "mercer", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Runs one command line, whose first item is the program's name, and returns the exit status:
/// 0 for success, 1 for a failure and 2 for wrong usage.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command,
        Err(message) => {
            // Help and the version come this way too, and a closed pipe is no fault of theirs.
            let _ = message.print();
            return if message.use_stderr() { 2 } else { 0 };
        }
    };
    let Err(failure) = command.run() else { return 0 };
    let status = match failure {
        Failure::ClosedPipe => return 0,
        Failure::Usage(_) => 2,
        Failure::Other(_) => 1,
    };
    output::tell("error", failure);
    status
}
