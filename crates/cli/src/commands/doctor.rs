//! `blocks doctor`: names the device, and checks every kernel on it against the reference.

use anyhow::{Result, ensure};
use blocks_kernels::check::{self, Outcome};
use serde_json::json;

use crate::options::DeviceArgs;
use crate::{Global, ui};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let device = args.device.open()?;
    let outcomes = check::all_kernels(&device)?;
    let failed: Vec<_> = outcomes
        .iter()
        .filter(|outcome| !outcome.passed())
        .map(|outcome| outcome.kernel)
        .collect();
    let has_cuda = cfg!(feature = "cuda");
    if global.json {
        let kernel = |outcome: &Outcome| {
            let Outcome {
                kernel,
                error,
                tolerance,
            } = outcome;
            json!({"kernel": kernel, "error": error, "tolerance": tolerance, "passed": outcome.passed()})
        };
        ui::print_json(&json!({
            "device": device.to_string(),
            "cuda_build": has_cuda,
            "passed": failed.is_empty(),
            "kernels": outcomes.iter().map(kernel).collect::<Vec<_>>(),
        }))?;
    } else {
        let build = if has_cuda { "with" } else { "without" };
        ui::print(format_args!(
            "blocks {}, built {build} CUDA\ndevice: {device}\n",
            env!("CARGO_PKG_VERSION")
        ))?;
        let row = |outcome: &Outcome| {
            let verdict = if outcome.passed() { "ok" } else { "FAILED" };
            let (error, limit) = (
                format!("{:.1e}", outcome.error),
                format!("{:.0e}", outcome.tolerance),
            );
            [outcome.kernel.to_owned(), error, limit, verdict.to_owned()]
        };
        let heading = ["kernel", "relative error", "limit", ""].map(str::to_owned);
        ui::print_table(
            &std::iter::once(heading)
                .chain(outcomes.iter().map(row))
                .collect::<Vec<_>>(),
        )?;
    }
    ensure!(
        failed.is_empty(),
        "these kernels give wrong results on {device}: {}\nhint: do not train on this device; report this output as a bug",
        failed.join(", ")
    );
    Ok(())
}
