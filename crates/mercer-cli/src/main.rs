//! The `mercer` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    mercer_cli::run(std::env::args_os()).into()
}
