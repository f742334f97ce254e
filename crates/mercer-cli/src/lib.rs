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
    let outcome = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command.run(),
        Err(message) if message.use_stderr() => {
            // If standard error is closed there is nobody left to tell.
            let _ = message.print();
            return 2;
        }
        // Help and the version come this way too.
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
