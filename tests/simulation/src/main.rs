//! A deterministic simulation of a node's whole life.
//!
//! It runs the product's own deciding code: the webhook's decision, the controller's `Supervisor`, the `Admission` of
//! `admit`, the `Trial` that tests a node, and the agent's `Watcher`. Around that it stands in for all I/O: the API server,
//! watches, kubelets, the scheduler and the clock. A history is a seeded list of steps, and a failing one is shrunk and
//! told as a story.
//!
//! Usage: `gpugate-simulation [HISTORIES [SEED]]`

#![allow(clippy::unwrap_used, clippy::print_stdout, clippy::print_stderr, reason = "it is a test")]

mod admit;
mod api;
mod autoscalers;
mod controller;
mod facts;
mod history;
mod invariants;
mod machine;
mod monitors;
mod pools;
mod process;
mod repairs;
mod scenarios;
mod steps;
mod world;

use std::{
    num::NonZero,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use proptest::{
    strategy::{Strategy as _, ValueTree as _},
    test_runner::{Config, RngAlgorithm, RngSeed, TestRunner},
};

use crate::{history::any_history, pools::any_pool_history};

const USUAL_HISTORIES: u64 = 10_000;
/// A history of an autoscaled pool lasts a day, and takes much longer than the others. A prime spreads them over the threads.
const SEEDS_PER_POOL_HISTORY: u64 = 41;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let (histories, first_seed) = match numbers.as_deref() {
        Ok([]) => (USUAL_HISTORIES, 0),
        Ok([histories]) => (*histories, 0),
        Ok([histories, seed]) => (*histories, *seed),
        _ => {
            eprintln!("usage: gpugate-simulation [HISTORIES [SEED]]");
            return ExitCode::from(2);
        }
    };
    let started = Instant::now();
    if let Some((seed, story)) = first_failure(first_seed..first_seed.saturating_add(histories)) {
        println!("The history with seed {seed} breaks an invariant. To run it alone: gpugate-simulation 1 {seed}\n");
        println!("{story}");
        return ExitCode::FAILURE;
    }
    println!("{histories} histories kept every invariant, in {:.1} s.", started.elapsed().as_secs_f64());
    match scenarios::run_all() {
        Ok(count) => {
            println!("{count} scenarios ended as they should.");
            ExitCode::SUCCESS
        }
        Err(story) => {
            println!("{story}");
            ExitCode::FAILURE
        }
    }
}

/// Each history depends only on its seed, so the threads change nothing but which failure is met first.
fn first_failure(seeds: std::ops::Range<u64>) -> Option<(u64, String)> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let has_failed = AtomicBool::new(false);
    let search = |thread: usize| {
        let (histories, pool_histories) = (any_history(), any_pool_history());
        for seed in seeds.clone().skip(thread).step_by(threads) {
            let config =
                Config { rng_algorithm: RngAlgorithm::XorShift, rng_seed: RngSeed::Fixed(seed), ..Config::default() };
            let mut runner = TestRunner::new(config);
            let story = if seed % SEEDS_PER_POOL_HISTORY == 0 {
                let history = pool_histories.new_tree(&mut runner).unwrap().current();
                history.violation().map(|_| history.shrunk_story())
            } else {
                let history = histories.new_tree(&mut runner).unwrap().current();
                history.violation().map(|_| history.shrunk().story())
            };
            if let Some(story) = story {
                has_failed.store(true, Ordering::Relaxed);
                return Some((seed, story));
            }
            if has_failed.load(Ordering::Relaxed) {
                break;
            }
        }
        None
    };
    std::thread::scope(|scope| {
        let searches: Vec<_> = (0..threads).map(|thread| scope.spawn(move || search(thread))).collect();
        searches.into_iter().filter_map(|search| search.join().unwrap()).min_by_key(|(seed, _)| *seed)
    })
}
