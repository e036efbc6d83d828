//! The device of this build. The worker has already checked the adapter before it fetched the
//! WebGPU build.

use burn::tensor::Device;
use model_core::{Engine, Model, ReplyOptions, Role, Turn};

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

/// Has `model` do each of its jobs once. On a GPU, that compiles its shaders.
pub async fn warm(model: &Model) -> Result<(), Failure> {
    let turns = [Turn::new("A", "Hello.", None), Turn::new("B", "Are you free on Friday?", None)];
    if model.is(Role::Tagger) {
        model.tag(&[&turns]).await?;
    }
    if model.is(Role::Predictor) {
        model.predict(&[&turns]).await?;
    }
    if model.is(Role::Generator) {
        let mut engine = Engine::default();
        engine.add_as(&[Role::Generator], model.clone())?;
        let acts = model.card.acts.names().into_iter().take(4).collect();
        let options = ReplyOptions { acts, tokens: Some(2), ..Default::default() };
        // The second carries on from the keys of the first, as in a conversation.
        engine.reply(&[&turns[..1]], &options).await?;
        engine.reply(&[&turns], &options).await?;
    }
    Ok(())
}

/// `model`, which is on the CPU, or its copy on `gpu` if that is faster. Also says which.
pub async fn faster(model: Model, gpu: &Device) -> Result<(Model, bool), Failure> {
    let time = async |model: &Model| {
        warm(model).await?;
        let start = js_sys::Date::now();
        warm(model).await.map(|()| js_sys::Date::now() - start)
    };
    let copy = model.on(gpu);
    Ok(if time(&copy).await? < time(&model).await? { (copy, true) } else { (model, false) })
}
