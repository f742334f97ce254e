//! The hardware that a command may use.

use bytesize::ByteSize;
use clap::Args;
use mercer::Context;

#[derive(Debug, Args)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// Where to compute
    #[arg(long, default_value = "cpu", value_parser = device)]
    device: Device,

    /// How many threads to use; results do not depend on it [default: every core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// The most memory for the fit or prediction, such as 200MB [default: half of the machine's]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
}

#[derive(Clone, Copy, Debug)]
enum Device {
    Cpu,
}

impl ResourceFlags {
    pub fn context(&self) -> Context {
        let context = Context::new().threads(self.threads.unwrap_or(0));
        match self.memory_limit {
            Some(limit) => context.memory_limit(limit.as_u64()),
            None => context,
        }
    }
}

fn device(name: &str) -> Result<Device, &'static str> {
    match name.split_once(':').map_or(name, |(kind, _number)| kind) {
        "cuda" => Err("CUDA is not in this build; use cpu"),
        _ if name == "cpu" => Ok(Device::Cpu),
        _ => Err("it must be cpu"),
    }
}
