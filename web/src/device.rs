//! The device of this build. The worker has already checked the adapter before it fetched the
//! WebGPU build.

use burn::tensor::Device;

use crate::failure::Failure;

#[cfg(not(feature = "webgpu"))]
pub async fn open() -> Result<Device, Failure> {
    Ok(Device::flex())
}

#[cfg(feature = "webgpu")]
pub async fn open() -> Result<Device, Failure> {
    let opened = Device::wgpu_options().init_with_setup_async().await;
    let (device, setup) = opened.map_err(|error| model_core::Error::Device(error.to_string()))?;
    setup.device.set_device_lost_callback(|_, message| {
        crate::failure::report_fatal(&format!("the GPU device was lost: {message}"));
    });
    Ok(device)
}
