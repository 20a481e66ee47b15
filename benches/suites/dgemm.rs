//! A GPT-2 layer under encryption, beside OpenBLAS `dgemm` of the same shape.
//!
//! Set `GPT2_DATA` to a folder with `gpt2_x.npy`, `gpt2_w.npy` and `gpt2_b.npy` to use real data.

use anyhow::Result;
use cipherblas::ndarray::{Axis, concatenate};
use cipherblas_benches::{Peer, Seconds, Workload, data, median, on_threads, report_row};

const ROUNDS: usize = 21;
const TALL_ROUNDS: usize = 3;
const TOLERANCE: f64 = 1e-3;

fn main() -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    let workload = Workload::new([&x, &w, &b], |job| job.tolerance(TOLERANCE))?;
    println!("{}\nOur GEMM kernel: {}", workload.plan, cipherblas_kernels::gemm_kernel_name());
    let mut peer = Peer::start("dgemm.py", &[], &[&x, &w])
        .inspect(|peer| println!("Peer: {}", peer.description))
        .inspect_err(|error| println!("No peer ({error}); run `pip install numpy threadpoolctl`"))
        .ok();

    // The three alternate, so that each ratio is between neighbours in time.
    let (mut plain, mut one, mut two) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        plain.extend(peer.as_mut().map(Peer::run).transpose()?);
        one.push(on_threads(1, || workload.run())?);
        two.push(on_threads(2, || workload.run())?);
    }
    let stage = |time: fn(&Seconds) -> f64| median(one.iter().map(time));
    let eval = stage(|run| run.eval);

    println!("\nMedians of {ROUNDS} rounds, on one thread unless stated. Every answer is checked.");
    if peer.is_some() {
        let ratio = median(one.iter().zip(&plain).map(|(ours, plain)| ours.eval / plain));
        let value = format!("{ratio:.2}x ({eval:.3} s against {:.3} s)", median(plain));
        report_row("eval / dgemm", &value, "at most 2.5x", ratio <= 2.5);
    }
    let gain = median(one.iter().zip(&two).map(|(one, two)| one.eval / two.eval));
    let value = format!("{gain:.2}x ({:.3} s)", median(two.iter().map(|run| run.eval)));
    report_row("speed-up on two threads", &value, "at least 1.7x", gain >= 1.7);
    let (encrypt, decrypt) = (stage(|run| run.encrypt), stage(|run| run.decrypt));
    let share = (encrypt + decrypt) / eval;
    let value = format!("{share:.2}x ({encrypt:.3} s + {decrypt:.3} s)");
    report_row("(encrypt + decrypt) / eval", &value, "at most 1x", share <= 1.0);

    let sizes = workload.plan.sizes();
    for (figure, bytes, entries) in [
        ("input / f64", sizes.input, x.len()),
        ("result / f64", sizes.output, x.nrows() * w.ncols()),
    ] {
        let ratio = bytes as f64 / (8 * entries) as f64;
        report_row(
            figure,
            &format!("{ratio:.2}x ({:.1} MB)", bytes as f64 / 1e6),
            "at most 1x",
            ratio <= 1.0,
        );
    }
    let error = one.iter().chain(&two).map(|run| run.max_error).fold(0.0, f64::max);
    let bound = workload.plan.error_bound();
    let value = format!("{error:.1e} (promised {bound:.1e})");
    report_row("largest error", &value, "at most 1e-3", error <= TOLERANCE);

    let tall = concatenate(Axis(0), &[x.view(); 10])?;
    let tall = Workload::new([&tall, &w, &b], |job| job.tolerance(TOLERANCE))?;
    // Ten short runs stand against each long one, so that both see as much of the machine's noise.
    let ten_short = || (0..10).map(|_| workload.run().map(Seconds::total)).sum::<Result<f64>>();
    let round = |_| on_threads(1, || Ok(10.0 * tall.run()?.total() / ten_short()?));
    let growth = median((0..TALL_ROUNDS).map(round).collect::<Result<Vec<_>>>()?);
    report_row(
        "time for ten times the rows",
        &format!("{growth:.1}x"),
        "at most 11x",
        growth <= 11.0,
    );
    Ok(())
}
