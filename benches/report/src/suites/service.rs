//! The HTTP service under load, with its clients in this process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Seek};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use cipherblas::ndarray::{Array2, s};
use cipherblas::{Ciphertext, Client, Server};
use cipherblas_service::{Listener, Remote, RemoteServer, Service, ServiceLimits};

use crate::bench::{Bench, Set};
use crate::jobs::Task;
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::units::{self, percent, times};
use crate::suite::Suite;
use crate::timing::{largest_error, median, timed};
use crate::{data, machine};

pub const SUITE: Suite = Suite {
    name: "service",
    title: "A service",
    about: "\
`cipherblas-service` over loopback, at a tolerance of 0.001 and with the default protections. Under load, 32 clients with
keys of their own send 16 GPT-2 rows each time, and the service computes on one thread. Requests go in rounds, which take
turns with bare `eval`. Each client's request is encrypted beforehand, and every reply is decrypted and checked after its
round. Memory is that of the whole process, with both sides' keys. The small request is 1×64×10, timed at its client, while the same service
computes whole GPT-2 layers on two threads.",
    from: Set::Scoreboard,
    run,
};

const TOLERANCE: f64 = 1e-3;
const CLIENTS: usize = 32;
const ROWS: usize = 16;
const REQUESTS: usize = 2000;
/// Without `--full`, each round has one request for each client.
const QUICK_REQUESTS: usize = CLIENTS * ROUNDS;
const ROUNDS: usize = 10;

/// How many GPT-2 layers the small requests run beside.
const LARGE_REQUESTS: usize = 5;
/// How many small requests give their own time.
const SMALL_REQUESTS: usize = 201;
/// Small requests come at intervals, as those of separate users do.
const BETWEEN_SMALL_REQUESTS: Duration = Duration::from_millis(5);

fn run(bench: &mut Bench) -> Result<()> {
    under_load(bench)?;
    beside_a_large_job(bench)
}

/// A service with its listener.
struct Running {
    service: Service,
    listener: Listener,
}

/// One client, with a request and its plain answer.
struct User {
    client: Client,
    remote: RemoteServer,
    request: Ciphertext,
    want: Array2<f64>,
}

impl Running {
    fn on_threads(threads: usize) -> Result<Self> {
        let mut limits = ServiceLimits::default();
        limits.threads = threads;
        let service = Service::new(limits);
        let listener = Listener::builder(([127, 0, 0, 1], 0)).start(service.router())?;
        Ok(Self { service, listener })
    }

    fn publish(&self, name: &str, task: &Task) -> Result<Server> {
        let plan = task.default_job()?.tolerance(TOLERANCE).plan()?;
        let server = task.builder(&plan)?.prepare()?;
        self.service.publish(name, server.clone())?;
        Ok(server)
    }

    fn user(&self, name: &str, task: &Task) -> Result<User> {
        let remote = Remote::new(&self.listener.url())?;
        let plan = remote.plan(name)?;
        let client = Client::generate(&plan)?;
        Ok(User {
            remote: remote.register(name, &plan, client.public_keys())?,
            request: client.encrypt("x", task.factors()[0])?,
            want: task.want.clone(),
            client,
        })
    }
}

impl User {
    fn ask(&self) -> Result<Ciphertext> {
        Ok(self.remote.eval([&self.request])?)
    }

    fn check(&self, reply: &Ciphertext) -> Result<()> {
        let got: Array2<f64> = self.client.decrypt(reply)?;
        let error = largest_error(&got, &self.want);
        let is_right = got.dim() == self.want.dim() && error <= self.client.plan().error_bound();
        ensure!(is_right, "an answer breaks its bound");
        Ok(())
    }

    /// The seconds of one small request, after a pause. Its reply is checked.
    fn time_one(&self) -> Result<f64> {
        thread::sleep(BETWEEN_SMALL_REQUESTS);
        let (reply, seconds) = timed(|| self.ask())?;
        self.check(&reply).map(|()| seconds)
    }
}

fn joined<T>(thread: ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a client panicked"))?
}

/// Has all users together send `count` requests as fast as they can. It gives each one's replies in a file, so that
/// they take none of the memory that is watched.
fn round(users: &[User], count: usize) -> Result<Vec<File>> {
    let started = AtomicUsize::new(0);
    let send = |user: &User| {
        let mut request = [Cursor::new(user.request.to_bytes())];
        let mut replies = tempfile::tempfile()?;
        while started.fetch_add(1, Relaxed) < count {
            let reply = user.remote.eval_files(&mut request)?;
            io::copy(&mut BufReader::with_capacity(1 << 16, reply), &mut replies)?;
        }
        Ok(replies)
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(users.iter().map(|user| scope.spawn(|| send(user))));
        threads.into_iter().map(joined).collect()
    })
}

/// Checks the replies of a round, and counts them.
fn check_round(users: &[User], files: Vec<File>) -> Result<usize> {
    let mut count = 0;
    for (user, mut file) in users.iter().zip(files) {
        file.rewind()?;
        let mut replies = BufReader::new(file);
        while !replies.fill_buf()?.is_empty() {
            user.check(&Ciphertext::read_from(user.client.plan(), &mut replies)?)?;
            count += 1;
        }
    }
    Ok(count)
}

/// The mean seconds of `eval` on each user's request. The replies are checked.
fn bare(server: &Server, users: &[User]) -> Result<f64> {
    let mut total = 0.0;
    for user in users {
        let (reply, seconds) = timed(|| server.eval(user.client.public_keys(), [&user.request]))?;
        user.check(&reply)?;
        total += seconds;
    }
    Ok(total / users.len() as f64)
}

fn under_load(bench: &mut Bench) -> Result<()> {
    let is_large = bench.takes_large("2,000 requests", 4.0);
    let requests = if is_large { REQUESTS } else { QUICK_REQUESTS };
    let [x, w, b] = data::gpt2_layer()?;
    let task = Task::layer([x.slice(s![..ROWS, ..]).to_owned(), w, b]);
    let running = Running::on_threads(1)?;
    let server = running.publish("layer", &task)?;
    let users = (0..CLIENTS).map(|_| running.user("layer", &task));
    let users = users.collect::<Result<Vec<_>>>()?;

    // Both are the mean time of one request.
    let mut bare_seconds = 0.0;
    let mut served_seconds = 0.0;
    let mut right = 0;
    let mut resident = Vec::new();
    for _ in 0..ROUNDS {
        bare_seconds += bare(&server, &users)? / ROUNDS as f64;
        let (replies, seconds) = timed(|| round(&users, requests / ROUNDS))?;
        served_seconds += seconds / requests as f64;
        right += check_round(&users, replies)?;
        resident.push(machine::resident_bytes().unwrap_or(0));
    }
    ensure!(right == requests, "{right} of {requests} were answered");

    // The first round fills the pools and the buffers.
    let settled = resident[1];
    let last = resident[ROUNDS - 1];
    let report = &mut bench.report;
    report.row(
        &[
            "Right answers",
            "Bare `eval`",
            "Through the service",
            "Memory after round 2",
            "After round 10",
        ],
        [
            right.to_string(),
            units::seconds(bare_seconds),
            units::seconds(served_seconds),
            units::bytes(settled),
            units::bytes(last),
        ],
    );
    if !is_large {
        return Ok(());
    }
    report.target(
        "A service under 32 clients: throughput against bare `eval`",
        bare_seconds / served_seconds,
        AtLeast(0.85),
        percent,
    );
    report.target(
        "A service under 32 clients: memory after round 10, against round 2",
        (settled > 0).then(|| last as f64 / settled as f64),
        AtMost(1.1),
        times,
    );
    Ok(())
}

fn beside_a_large_job(bench: &mut Bench) -> Result<()> {
    let running = Running::on_threads(2)?;
    let layer = Task::layer(data::gpt2_layer()?);
    let product = Task::product([data::reals(1, [1, 64], 1.0), data::reals(2, [64, 10], 1.0)]);
    running.publish("layer", &layer)?;
    running.publish("small", &product)?;
    let large = running.user("layer", &layer)?;
    let small = running.user("small", &product)?;

    let alone = (0..SMALL_REQUESTS).map(|_| small.time_one());
    let own_time = median(alone.collect::<Result<Vec<_>>>()?);
    let mut waits = Vec::new();
    for _ in 0..LARGE_REQUESTS {
        let reply = thread::scope(|scope| {
            let asking = scope.spawn(|| large.ask());
            while !asking.is_finished() {
                waits.push(small.time_one()?);
            }
            joined(asking)
        })?;
        large.check(&reply)?;
    }

    let worst = waits.iter().copied().fold(0.0, f64::max);
    bench.report.row(
        &[
            "A small request alone",
            "Requests beside the layer",
            "Their median",
            "The worst",
        ],
        [
            units::seconds(own_time),
            waits.len().to_string(),
            units::seconds(median(waits)),
            units::seconds(worst),
        ],
    );
    bench.report.target(
        "A small request beside a GPT-2 layer: its worst wait, against its own time",
        worst / own_time,
        AtMost(50.0),
        times,
    );
    Ok(())
}
