//! Takes stored operands to a stored reply, a row block at a time.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use cipherblas_runtime::{BlockReader, Ciphertext, InputBlocks, Progress};

use super::caller::Caller;
use super::catalog::Model;
use super::meter::Lease;
use super::quota::Charge;
use super::refusal::Refusal;
use super::spool::{Spool, SpoolReader};
use super::state::Shared;

/// A request whose body has arrived. It moves to the thread that works on it, so its leases last as long as that work.
pub(super) struct Evaluation {
    pub(super) shared: Arc<Shared>,
    pub(super) model: Arc<Model>,
    pub(super) caller: Caller,
    pub(super) keys_id: String,
    pub(super) place: Lease,
    pub(super) _body_lease: Lease,
    pub(super) reply: Reply,
}

/// A reply as it is written, within its lease.
pub(super) struct Reply {
    pub(super) spool: Spool,
    pub(super) lease: Lease,
    /// Why the last write failed, if it passed a limit.
    refusal: Option<Refusal>,
}

/// An evaluation whose operands have been opened and admitted.
struct Running {
    evaluation: Evaluation,
    blocks: InputBlocks<SpoolReader>,
    blocks_left: usize,
    rows: u64,
    charge: Option<Charge>,
}

/// Cancels the work when the request's future is dropped, which happens when its client leaves.
struct CancelOnDrop<'a> {
    progress: Progress,
    shared: &'a Shared,
    is_finished: bool,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            self.progress.cancel();
            self.shared.metrics.cancelled.inc();
        }
    }
}

impl Evaluation {
    /// Evaluates the `operands` into the reply.
    pub(super) async fn run(self, operands: Vec<Spool>) -> Result<Self, Refusal> {
        let shared = self.shared.clone();
        let mut guard = CancelOnDrop {
            progress: Progress::new(),
            shared: &shared,
            is_finished: false,
        };
        let outcome = self.run_blocks(operands, &guard.progress).await;
        guard.is_finished = true;
        outcome
    }

    /// Each block waits for a new turn, so a tall table lets other requests in between.
    async fn run_blocks(self, operands: Vec<Spool>, progress: &Progress) -> Result<Self, Refusal> {
        let model = self.model.clone();
        let lane = model.lane_for_operands(operands.iter().map(Spool::len).sum());
        let watched = progress.clone();
        let mut running = lane
            .run(move || self.open(operands)?.step(&watched))
            .await?;
        while running.blocks_left > 0 {
            let watched = progress.clone();
            running = lane.run(move || running.step(&watched)).await?;
        }
        if let Some(charge) = running.charge {
            charge.keep();
        }
        let rows = &running.evaluation.shared.metrics.rows;
        rows.get_or_create(&[("plan", model.name.clone())])
            .inc_by(running.rows);
        Ok(running.evaluation)
    }

    /// Reads the operands' descriptions, and refuses what is too large before any data is loaded.
    fn open(self, operands: Vec<Spool>) -> Result<Running, Refusal> {
        let plan = self.model.server.plan();
        let mut readers = Vec::new();
        for (index, operand) in operands.into_iter().enumerate() {
            let label = format!("ciphertext {}", index + 1);
            readers.push(BlockReader::new(plan, label, operand.into_reader()?)?);
        }
        let row_wise = readers
            .iter()
            .filter(|reader| reader.operand().is_some_and(|name| plan.is_row_wise(name)));
        let memory = plan.memory(row_wise.map(BlockReader::block_rows).max())?;
        self.check_memory(memory.eval)?;
        let rows = readers.iter().map(BlockReader::rows).max().unwrap_or(0);
        let quota = self.shared.quota.as_ref();
        let charge = quota.map(|quota| quota.charge(&self.caller, rows));
        let charge = charge.transpose()?;
        let blocks = InputBlocks::new(readers)?;
        Ok(Running {
            evaluation: self,
            blocks_left: blocks.total(),
            blocks,
            rows,
            charge,
        })
    }

    fn check_memory(&self, bytes: u64) -> Result<(), Refusal> {
        let limit = self.shared.limits.block_memory_bytes;
        if bytes <= limit {
            return Ok(());
        }
        Err(Refusal::too_large(format!(
            "one row block of this request needs an estimated {} of memory, and the service allows {}; \
             send fewer rows, or encrypt them in row blocks",
            ByteSize(bytes).display().si(),
            ByteSize(limit).display().si()
        )))
    }
}

impl Running {
    /// Evaluates the next block.
    fn step(mut self, progress: &Progress) -> Result<Self, Refusal> {
        let start = Instant::now();
        let Evaluation {
            shared,
            model,
            keys_id,
            reply,
            ..
        } = &mut self.evaluation;
        // Keys are held only while they are used, so requests that wait cannot keep displaced ones in memory.
        let keys = shared
            .keys
            .get(keys_id, model.server.plan().fingerprint())?;
        let block = self.blocks.next();
        let block = block.ok_or_else(|| Refusal::malformed("a row block is missing"))??;
        let server = model.server.with_progress(progress);
        let mut replies = server.eval_block_all(&keys, &block)?;
        if replies[0].shape().last() == Some(&model.columns.len()) {
            replies[0] = replies[0].clone().with_columns(&model.columns)?;
        }
        replies.iter().try_for_each(|own| reply.add(own))?;
        let seconds = &shared.metrics.block_seconds;
        seconds
            .get_or_create(&[("plan", model.name.clone())])
            .observe(start.elapsed().as_secs_f64());
        self.blocks_left -= 1;
        Ok(self)
    }
}

impl Reply {
    pub(super) fn new(lease: Lease) -> Self {
        Self {
            spool: Spool::new(),
            lease,
            refusal: None,
        }
    }

    fn add(&mut self, ciphertext: &Ciphertext) -> Result<(), Refusal> {
        let written = ciphertext.write_to(&mut *self);
        written.map_err(|error| self.refusal.take().unwrap_or_else(|| error.into()))
    }
}

impl Write for Reply {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(refusal) = self.lease.grow_to(self.spool.len() + bytes.len() as u64) {
            self.refusal = Some(refusal);
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        self.spool.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.spool.flush()
    }
}
