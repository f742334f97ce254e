//! Mercer's command line, as a library so that the Python package can ship it too. The commands
//! and flags are a stable interface, but this library's Rust API is not.
//!
//! Each module imports only those after it in this list: `commands`, `report`, `output`, `input`,
//! `flags`, `failure`. The numerics are all in `mercer`, and the file formats in `mercer-io`.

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

/// Train and use kernel models, such as SVMs and kernel ridge regression, on data files of any size
#[derive(Debug, Parser)]
#[command(name = "mercer", bin_name = "mercer", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Runs one command line, whose first item is the program's name, and returns the exit status:
/// 0 for success, 1 for a failure and 2 for wrong usage.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command.run(),
        Err(message) if message.use_stderr() => {
            // If standard error is closed, the failure cannot be reported anywhere.
            let _ = message.print();
            return 2;
        }
        // clap also returns --help and --version as errors.
        Err(message) => message.print().map_err(|error| output::write_failure(None, error)),
    };
    let Err(failure) = outcome else { return 0 };
    let status = match failure {
        Failure::ClosedPipe => return 0,
        Failure::Usage(_) => 2,
        Failure::Other(_) => 1,
    };
    output::print_message("error", failure);
    status
}
