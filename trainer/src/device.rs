//! Choosing where to compute.

use anyhow::{Context, Result};
use burn::tensor::wgpu::wgpu::DeviceType;
use burn::tensor::{Device, DeviceKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Choice {
    /// A real GPU when there is one, else the CPU. chat stays on the CPU, as do tag, predict and
    /// reply on a pipe or under 1000 turns
    #[default]
    Auto,
    /// The best wgpu adapter, even a software one
    Gpu,
    /// The CPU (RAYON_NUM_THREADS limits the threads)
    Cpu,
}

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// Where to compute
    #[arg(long, value_enum, default_value_t)]
    device: Choice,
}

impl DeviceArgs {
    pub fn open(&self) -> Result<(Device, String)> {
        open(self.device)
    }

    /// The CPU finishes a small job sooner than the GPU drivers load, so `auto` does not look.
    pub fn open_for_small_job(&self) -> Result<(Device, String)> {
        open(if self.device == Choice::Auto { Choice::Cpu } else { self.device })
    }
}

/// The first `count` graphics cards.
pub fn cards(count: usize) -> Result<Vec<Device>> {
    let card = |at| {
        let device = Device::wgpu_options().device_kind(DeviceKind::DiscreteGpu(at)).init();
        device.with_context(|| format!("graphics card {} of {count} cannot be used", at + 1))
    };
    (0..count).map(card).collect()
}

/// The device, and what to call it.
pub fn open(choice: Choice) -> Result<(Device, String)> {
    let cpu = || {
        let threads = rayon::current_num_threads();
        (
            Device::flex(),
            format!("the CPU ({threads} thread{})", if threads == 1 { "" } else { "s" }),
        )
    };
    if choice == Choice::Cpu {
        return Ok(cpu());
    }
    let gpu = Device::wgpu_options().init_with_setup().map(|(device, setup)| {
        let info = setup.adapter.get_info();
        let software = info.device_type == DeviceType::Cpu;
        let kind = if software { "a software adapter" } else { "the GPU" };
        (device, format!("{kind} ({}, wgpu on {})", info.name, info.backend), software)
    });
    match gpu {
        Ok((device, name, software)) if !software || choice == Choice::Gpu => Ok((device, name)),
        Err(error) if choice == Choice::Gpu => {
            Err(error).context("no GPU can be used; try --device cpu")
        }
        _ => Ok(cpu()),
    }
}
