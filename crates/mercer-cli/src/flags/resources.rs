//! The hardware that a command may use.

use bytesize::ByteSize;
use clap::Args;
use mercer::Context;

#[derive(Debug, Args)]
#[command(next_help_heading = "Resources")]
pub struct ResourceFlags {
    /// Where to compute: cpu, or an NVIDIA GPU as cuda or cuda:N
    #[arg(long, default_value = "cpu", value_parser = device)]
    device: Device,

    /// How many threads to use; results do not depend on it [default: every core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// The memory that fitting or predicting may use, such as 200MB [default: half of the machine's or the GPU's memory]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
}

#[derive(Clone, Copy, Debug)]
enum Device {
    Cpu,
    Cuda(usize),
}

impl ResourceFlags {
    pub fn context(&self) -> mercer::Result<Context> {
        let mut context = Context::new().threads(self.threads.unwrap_or(0));
        if let Some(limit) = self.memory_limit {
            context = context.memory_limit(limit.as_u64());
        }
        match self.device {
            Device::Cpu => Ok(context),
            Device::Cuda(number) => context.cuda(number),
        }
    }
}

fn device(name: &str) -> Result<Device, &'static str> {
    let number = name.strip_prefix("cuda:").and_then(|number| number.parse().ok());
    match name {
        "cpu" => Ok(Device::Cpu),
        "cuda" => Ok(Device::Cuda(0)),
        _ => number.map(Device::Cuda).ok_or("it must be cpu, cuda or cuda:N"),
    }
}
