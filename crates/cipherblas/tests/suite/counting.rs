//! The counted budget of shown values, and the files of a network's keys.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread;

use cipherblas::ndarray::{Array2, arr0};
use cipherblas::{
    Ciphertext, Client, Cut, Error, Fingerprint, Job, Limits, Operand, Plan, Progress, PublicKeys,
    Result, Server,
};
use cipherblas_base::container::{Reader, Writer};
use cipherblas_ir as ir;
use cipherblas_program::network::Settings;
use tempfile::TempDir;

use crate::harness::{assert_refused, program_of, reals, stored};

const BUDGET: u64 = 1 << 24;
/// The whole budget, in the units of a count's file.
const WHOLE: u128 = 1 << 90;
/// What one value takes of it.
const VALUE: u128 = WHOLE / BUDGET as u128;
/// A reply has three rows, each with two entries and a verdict.
const REPLY: u128 = 9 * VALUE;
const TOLERANCE: f64 = 0.1;

fn small_ring() -> Limits {
    let mut limits = Limits::default();
    limits.insecure_ring = Some((1024, 1200));
    limits
}

fn weights() -> Array2<f64> {
    reals(1, (4, 2), 1.0)
}

fn rows() -> Array2<f64> {
    reals(2, (3, 4), 0.5)
}

/// The plan of a network whose sample is so narrow that its hidden layer is watched.
fn network() -> Plan {
    let job = Job::within("tanh(x @ w) ** 2", small_ring()).unwrap();
    job.encrypted("x", Operand::real([3, 4], -8.0..=8.0))
        .plain("w", Operand::like(&weights()))
        .sample("x", &reals(3, (200, 4), 1.0))
        .sample("w", &weights())
        .public_bounds()
        .tolerance(TOLERANCE)
        .plan()
        .unwrap()
}

/// A network's `plan` with another `budget`. The planner counts only where bootstraps make that pay.
fn with_budget(plan: &Plan, budget: Option<u64>) -> Plan {
    let mut program = program_of(plan);
    let op = program.body.ops.last_mut().unwrap();
    let mut settings: Settings = ir::decode(&op.settings).unwrap();
    settings.counted_values = budget;
    op.settings = ir::encode(&settings).unwrap();
    Plan::new(&program, small_ring(), Vec::new()).unwrap()
}

static COUNTED: LazyLock<Plan> = LazyLock::new(|| with_budget(&network(), Some(BUDGET)));

fn server(plan: &Plan) -> Server {
    let weights = weights();
    let builder = Server::builder(plan).plain("w", &weights).unwrap();
    builder.prepare().unwrap()
}

/// A new reply to [`rows`], however much of the budget is left.
fn reply(client: &Client) -> Ciphertext {
    let request = client.with_private_result().encrypt("x", &rows()).unwrap();
    let reply = server(client.plan()).eval(client.public_keys(), [&request]);
    reply.unwrap()
}

/// Decrypts a reply to [`rows`], and checks its values.
fn decrypt(client: &Client, reply: &Ciphertext) -> Result<()> {
    let got: Array2<f64> = client.decrypt(reply)?;
    let errors = got - rows().dot(&weights()).mapv(|sum| sum.tanh().powi(2));
    assert!(errors.iter().all(|error| error.abs() <= TOLERANCE));
    Ok(())
}

/// A secret key that has been saved in a folder of its own.
struct Saved {
    folder: TempDir,
    key: Fingerprint,
}

impl Saved {
    fn new(client: &Client) -> Self {
        let saved = Self {
            folder: TempDir::new().unwrap(),
            key: client.fingerprint(),
        };
        client.save_secret_key(saved.secret()).unwrap();
        saved
    }

    fn secret(&self) -> PathBuf {
        self.folder.path().join("secret")
    }

    fn count(&self) -> PathBuf {
        self.folder.path().join(format!("key-{}.count", self.key))
    }

    fn files(&self) -> usize {
        fs::read_dir(self.folder.path()).unwrap().count()
    }

    fn open(&self, plan: &Plan) -> Client {
        Client::open_secret_key(plan, self.secret()).unwrap()
    }

    fn spent(&self) -> u128 {
        u128::from_le_bytes(fs::read(self.count()).unwrap()[16..32].try_into().unwrap())
    }

    /// Writes a count by the layout in `docs/files.md`, since showing 2^24 values would take minutes.
    fn leave(&self, room: u128) {
        let fields = [&b"CBCOUNT1"[..], &[0; 8], &(WHOLE - room).to_le_bytes()].concat();
        let checksum = Fingerprint::of(&[self.key.as_bytes(), &fields[..]].concat());
        fs::write(self.count(), [&fields[..], checksum.as_bytes()].concat()).unwrap();
    }
}

#[test]
fn each_distinct_reply_is_counted_once_in_memory_and_then_in_the_file() {
    let client = Client::generate(&COUNTED).unwrap();
    let [first, second] = [(); 2].map(|()| reply(&client));
    decrypt(&client, &first).unwrap();
    decrypt(&client.clone(), &first).unwrap();
    let saved = Saved::new(&client);
    assert_eq!(saved.spent(), REPLY);

    decrypt(&saved.open(&COUNTED), &first).unwrap();
    decrypt(&client.with_private_result(), &second).unwrap();
    assert_eq!(saved.spent(), REPLY);
    assert_eq!(client.verdicts(&second).unwrap().len(), 3);
    assert_eq!(saved.spent(), 2 * REPLY);
    decrypt(&saved.open(&COUNTED), &second).unwrap();
    assert_eq!(saved.spent(), 2 * REPLY);
}

#[test]
fn past_the_budget_only_old_replies_and_private_results_are_given() {
    let client = Client::generate(&COUNTED).unwrap();
    let [last, late] = [(); 2].map(|()| reply(&client));
    let saved = Saved::new(&client);
    saved.leave(REPLY);
    assert_refused!(
        client.encrypt("x", &reals(4, (4, 4), 0.5)),
        Limit,
        "no room for 12"
    );
    client.encrypt("x", &rows()).unwrap();
    decrypt(&client, &last).unwrap();

    assert_refused!(client.encrypt("x", &rows()), Limit, "--private-result");
    assert_refused!(decrypt(&client, &late), Limit, "--private-result");
    assert_refused!(client.verdicts(&late), Limit, "no room");
    assert_refused!(client.reuse(&COUNTED), Limit, "no room");
    decrypt(&client, &last).unwrap();
    decrypt(&saved.open(&COUNTED.clone().accept_private_result()), &late).unwrap();
    assert_eq!(saved.spent(), WHOLE);
}

#[test]
fn a_table_whose_result_passes_the_whole_budget_is_refused_at_its_first_block() {
    let client = Client::generate(&COUNTED).unwrap();
    let cut = Cut::new(&COUNTED, "x", &[BUDGET as usize / 2, 4]).unwrap();
    let block_rows = cut.blocks().next().unwrap().len();
    let zero = arr0(0.0);
    let block = zero.broadcast((block_rows, 4)).unwrap();
    assert_refused!(client.encrypt_block(&cut, 0, &block), Limit, "Plan again");
}

#[test]
fn clients_that_race_for_the_last_room_get_no_more_than_there_is() {
    let client = Client::generate(&COUNTED).unwrap();
    let replies = [(); 6].map(|()| reply(&client));
    let saved = Saved::new(&client);
    saved.leave(3 * REPLY);
    let outcomes = thread::scope(|scope| {
        let racers = replies.each_ref().map(|reply| {
            // Separate clients share only the file, as processes do.
            let own = saved.open(&COUNTED);
            scope.spawn(move || decrypt(&own, reply))
        });
        racers.map(|racer| racer.join().unwrap())
    });
    assert_eq!(outcomes.iter().flatten().count(), 3);
    assert_eq!(saved.spent(), WHOLE);
}

#[test]
fn a_lost_or_damaged_count_is_refused_and_never_starts_again() {
    let client = Client::generate(&COUNTED).unwrap();
    let reply = reply(&client);
    let saved = Saved::new(&client);
    decrypt(&client, &reply).unwrap();
    let whole = fs::read(saved.count()).unwrap();
    let cut_short = (0..whole.len()).step_by(8).map(|len| whole[..len].to_vec());
    let flipped = (0..whole.len()).step_by(5).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x80;
        bytes
    });
    let of_another_key = fs::read(Saved::new(&Client::generate(&COUNTED).unwrap()).count());
    for bytes in cut_short.chain(flipped).chain([of_another_key.unwrap()]) {
        fs::write(saved.count(), &bytes).unwrap();
        assert_refused!(decrypt(&client, &reply), Damaged, "is damaged");
        assert_eq!(fs::read(saved.count()).unwrap(), bytes);
    }

    fs::remove_file(saved.count()).unwrap();
    let loaded = saved.open(&COUNTED);
    assert_refused!(decrypt(&loaded, &reply), Mismatch, "is missing");
    assert_refused!(loaded.encrypt("x", &rows()), Mismatch, "is missing");
    decrypt(&loaded.with_private_result(), &reply).unwrap();
    assert_eq!(saved.files(), 1);

    // A crash can leave half of a reply's name after the end.
    fs::write(saved.count(), [&whole[..], &[7; 9]].concat()).unwrap();
    decrypt(&loaded, &self::reply(&client)).unwrap();
    decrypt(&loaded, &reply).unwrap();
    assert_eq!(saved.spent(), 2 * REPLY);
}

#[test]
fn a_second_copy_of_a_key_gets_no_second_budget() {
    let client = Client::generate(&COUNTED).unwrap();
    let reply = reply(&client);
    let first = Saved::new(&client);
    let second = Saved::new(&client);
    assert_refused!(
        decrypt(&second.open(&COUNTED), &reply),
        Mismatch,
        "is missing"
    );
    let streamed = Client::read_secret_key(&COUNTED, File::open(first.secret()).unwrap()).unwrap();
    assert_refused!(decrypt(&streamed, &reply), Mismatch, "open_secret_key");
    assert_eq!(Saved::new(&streamed).files(), 1);

    fs::rename(first.count(), second.count()).unwrap();
    decrypt(&second.open(&COUNTED), &reply).unwrap();
}

#[test]
fn plans_on_one_key_spend_shares_of_one_budget() {
    let client = Client::generate(&COUNTED).unwrap();
    let wider = client
        .reuse(&with_budget(&COUNTED, Some(4 * BUDGET)))
        .unwrap();
    decrypt(&client, &reply(&client)).unwrap();
    decrypt(&wider, &reply(&wider)).unwrap();
    let saved = Saved::new(&client);
    assert_eq!(saved.spent(), REPLY + REPLY / 4);

    let reused = Client::reuse_key_file(wider.plan(), saved.secret(), &Progress::new()).unwrap();
    decrypt(&reused, &reply(&reused)).unwrap();
    assert_eq!(saved.spent(), REPLY + REPLY / 2);
}

#[test]
fn a_plan_that_does_not_count_has_no_file_and_its_stored_key_starts_no_count() {
    let plan = network();
    assert_eq!(plan.counted_values(), None);
    let saved = Saved::new(&Client::generate(&plan).unwrap());
    let loaded = saved.open(&plan);
    decrypt(&loaded, &reply(&loaded)).unwrap();
    assert_refused!(loaded.reuse(&COUNTED), Mismatch, "needed none");
    assert_eq!(saved.files(), 1);
}

#[test]
fn a_key_of_unlimited_kept_data_has_one_count_from_the_start() {
    let on = |formula, x| Job::new(formula).unwrap().encrypted("x", x);
    let storing = on("x", Operand::real([1, 1], 0.0..=1.0)).keep_unlimited();
    let storing = storing.plan().unwrap();
    assert_eq!(storing.counted_values(), None);
    let owner = Client::generate(&storing).unwrap();
    let table = owner.keep("x", &Array2::from_elem((1, 1), 0.5)).unwrap();
    let question = on("x + x", Operand::kept(&table).unwrap()).plan().unwrap();

    // The count goes with whichever client of the key is saved first.
    let saved = Saved::new(&owner.reuse(&question).unwrap());
    assert_eq!(saved.spent(), 0);
    assert_eq!(Saved::new(&owner).files(), 1);
}

#[test]
fn public_keys_have_a_block_each_and_stay_out_of_the_secret_key() {
    let plan = &*COUNTED;
    let client = Client::generate(plan).unwrap();
    let file = client.public_keys().to_bytes();
    assert_eq!(file.len() as u64, plan.sizes().keys);
    let loaded = PublicKeys::from_bytes(plan, &file).unwrap();
    assert_eq!(loaded.to_bytes(), file);

    let mut reader = Reader::new(&file[..]).unwrap();
    let keys = &plan.program().keys;
    let blocks = Vec::from_iter(keys.iter().map(|_| reader.block(u64::MAX).unwrap()));
    assert!(blocks.len() > 1 && reader.is_finished());
    let blocks = Vec::from_iter(blocks.iter().map(Vec::as_slice));
    let too_few = blocks[..blocks.len() - 1].to_vec();
    let too_many = [&blocks[..], &blocks[..1]].concat();
    let too_short = [&[&blocks[0][1..]], &blocks[1..]].concat();
    for forged in [too_few, too_many, too_short] {
        let file = stored(|bytes| {
            let mut writer = Writer::with_version(bytes, reader.header(), 2)?;
            let mut numbered = (1..).zip(&forged);
            numbered.try_for_each(|(number, block)| writer.block(&[block], number == forged.len()))
        });
        assert_refused!(PublicKeys::from_bytes(plan, &file), Damaged, "malformed");
    }

    let secret = stored(|bytes| client.write_secret_key(bytes));
    let framing = 48;
    assert_eq!(
        secret.len(),
        plan.to_bytes().len() + framing + plan.ring_degree().unwrap()
    );
    let memory = plan.memory(None).unwrap();
    assert!(memory.decrypt < memory.loaded_keys && memory.loaded_keys < memory.keygen);
}

#[test]
fn making_keys_reports_progress_and_can_be_cancelled() {
    let progress = Progress::new();
    let client = Client::generate_with_progress(&COUNTED, &progress).unwrap();
    assert_eq!(progress.fraction(), 1.0);
    // One more step shows how many there were: one for each key, and one for the bundle.
    progress.expect(1);
    let steps = COUNTED.program().keys.len() as f64 + 1.0;
    assert_eq!(progress.fraction(), steps / (steps + 1.0));

    progress.cancel();
    let saved = Saved::new(&client);
    let loaded = saved.open(&COUNTED).with_progress(&progress);
    for outcome in [
        Client::generate_with_progress(&COUNTED, &progress).map(drop),
        Client::reuse_key_file(&COUNTED, saved.secret(), &progress).map(drop),
        loaded.reuse(&COUNTED).map(drop),
        loaded.try_public_keys().map(drop),
    ] {
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
    let loaded = loaded.with_progress(&Progress::new());
    decrypt(&client, &reply(&loaded)).unwrap();
}

/// A secret key of format version 2, with its count and the one reply that it has counted.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/v2/counted");

#[test]
fn a_stored_count_remembers_its_reply_and_goes_on() {
    let folder = TempDir::new().unwrap();
    for entry in fs::read_dir(STORED).unwrap().map(|entry| entry.unwrap()) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let open = |name| File::open(folder.path().join(name)).unwrap();
    let plan = Plan::read_from_secret_key(open("secret"), small_ring()).unwrap();
    let old_reply = Ciphertext::read_from(&plan, open("reply")).unwrap();
    let client = Client::open_secret_key(&plan, folder.path().join("secret")).unwrap();
    let key = client.fingerprint();
    let saved = Saved { folder, key };

    decrypt(&client, &old_reply).unwrap();
    assert_eq!(saved.spent(), REPLY);
    decrypt(&client, &reply(&client)).unwrap();
    assert_eq!(saved.spent(), 2 * REPLY);
}

#[test]
#[ignore = "it writes the files of a new format version"]
fn write_missing_count() {
    if fs::create_dir(STORED).is_err() {
        return;
    }
    let client = Client::generate(&COUNTED).unwrap();
    client.save_secret_key(format!("{STORED}/secret")).unwrap();
    let reply = reply(&client);
    let client = Client::open_secret_key(&COUNTED, format!("{STORED}/secret")).unwrap();
    decrypt(&client, &reply).unwrap();
    reply
        .write_to(File::create(format!("{STORED}/reply")).unwrap())
        .unwrap();
}
