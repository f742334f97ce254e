//! Flags for what cannot always be detected from a file.

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use mercer::DateOrder;
use mercer_io::{Decimal, Encoding, Options};

#[derive(Debug, Args)]
#[command(next_help_heading = "Reading files")]
pub struct ReadingFlags {
    /// The encoding of text files, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,

    /// Whether a table has a row of column names [default: detected from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new())]
    #[arg(hide_possible_values = true)]
    header: Option<bool>,

    /// Whether a table's last row holds totals, and must be skipped [default: detected from the sums]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new())]
    #[arg(hide_possible_values = true)]
    totals: Option<bool>,

    /// A table's decimal mark [default: detected from the file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalName>,

    /// The order of dates such as 03/04/2021, where no cell of their column shows it
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrderName>,

    /// Read LIBSVM indices as starting at 0 [default: only if the training file has an index 0]
    #[arg(long)]
    zero_based: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DecimalName {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DateOrderName {
    Dmy,
    Mdy,
    Ymd,
}

impl ReadingFlags {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.encoding = self.encoding;
        options.header = self.header;
        options.totals = self.totals;
        options.zero_based = self.zero_based.then_some(true);
        options.decimal = self.decimal.map(|name| match name {
            DecimalName::Point => Decimal::Point,
            DecimalName::Comma => Decimal::Comma,
        });
        options.date_order = self.date_order.map(|name| match name {
            DateOrderName::Dmy => DateOrder::Dmy,
            DateOrderName::Mdy => DateOrder::Mdy,
            DateOrderName::Ymd => DateOrder::Ymd,
        });
        options
    }
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("it must name an encoding, such as utf-16le, windows-1252 or shift_jis")
}
