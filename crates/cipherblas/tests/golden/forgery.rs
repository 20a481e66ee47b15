//! Changes a stored file as a few bytes of a *program* say, and then uses it as its holder would.
//!
//! A damaged file must be refused. A forged one has all its checksums repaired. If that is a plan,
//! it must keep the promise that it states. Any other may yield junk, but no panic.

use std::io::Cursor;

use cipherblas::ndarray::{ArrayD, IxDyn};
use cipherblas::{
    BlockReader, Client, Error, FileKind, Fingerprint, InputBlocks, Limits, Parts, Plan,
    PublicKeys, Reference, Result, Scheme, Server,
};
use cipherblas_base::container::{Header, Reader, Writer};

use super::cases::{CASES, Case, VERSIONS};

/// The largest log2 q at 128 bits, from N = 1024 up.
const SECURE_BITS: [u32; 7] = [26, 53, 106, 214, 430, 868, 1747];

pub fn limits() -> Limits {
    let mut limits = Limits::default();
    (limits.entries, limits.file_bytes, limits.memory_bytes) = (1 << 15, 1 << 21, 1 << 26);
    limits
}

/// The header, the format version and the payloads of each object in a file.
type Objects = Vec<(Header, u16, Vec<Vec<u8>>)>;

fn open(mut file: &[u8]) -> Objects {
    let object = || {
        let mut reader = Reader::new(&mut file).ok()?;
        let mut blocks = Vec::new();
        while !reader.is_finished() {
            blocks.push(reader.block(u64::MAX).unwrap());
        }
        Some((*reader.header(), reader.version(), blocks))
    };
    std::iter::from_fn(object).collect()
}

pub fn seal(objects: Objects) -> Vec<u8> {
    let mut file = Vec::new();
    for (mut header, version, blocks) in objects {
        if header.kind == FileKind::Plan {
            header.plan = Fingerprint::of(&blocks[0]);
        }
        let mut writer = Writer::with_version(&mut file, &header, version).unwrap();
        for (at, block) in blocks.iter().enumerate() {
            writer.block(&[block], at + 1 == blocks.len()).unwrap();
        }
    }
    file
}

/// Half of all changes fall on the first bytes, where the structure is.
fn change(bytes: &mut Vec<u8>, &[action, high, low, value]: &[u8; 4]) {
    let wide = u32::from_le_bytes([low, high, action, 0]) as usize;
    let at = if action & 0x80 == 0 { wide % 256 } else { wide } % bytes.len().max(1);
    match action % 16 {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, value),
        2 => drop(bytes.splice(at..at, [0xff; 9].into_iter().take(usize::from(value % 10)))),
        _ if bytes.is_empty() => bytes.push(value),
        3 => drop(bytes.remove(at)),
        4 => bytes[at..]
            .iter_mut()
            .take(64)
            .for_each(|byte| *byte = 0xff * (value % 2)),
        5..=7 => bytes[at] = value,
        8..=10 => bytes[at] = bytes[at].wrapping_add(value % 5).wrapping_sub(2),
        _ => bytes[at] ^= 1 << (value % 8),
    }
}

/// The `file` after each five bytes of the `program` have changed it, with its checksums repaired.
pub fn forged(file: &[u8], program: &[u8]) -> Vec<u8> {
    let mut objects = open(file);
    for [target, step @ ..] in program.as_chunks::<5>().0 {
        let object = usize::from(target >> 7) % objects.len();
        let (header, _, blocks) = &mut objects[object];
        let block = usize::from(if target & 0x40 == 0 { 0 } else { target % 32 }) % blocks.len();
        match target % 64 {
            61 => header.key = Fingerprint::of(step),
            62 if blocks.len() > 1 => drop(blocks.remove(block)),
            63 => blocks.push(blocks[block].clone()),
            _ => change(&mut blocks[block], step),
        }
    }
    seal(objects)
}

/// A case's files, loaded.
pub struct Stored {
    pub case: &'static Case,
    pub version: &'static str,
    pub plan: Plan,
    pub client: Client,
    pub keys: PublicKeys,
    pub inputs: Vec<Vec<u8>>,
    server: Server,
}

impl Stored {
    /// Each small case, in each version.
    pub fn all() -> Vec<Self> {
        let of_version = |version| CASES.iter().map(move |case| Self::of(case, version));
        VERSIONS.into_iter().flat_map(of_version).collect()
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        self.case.read(self.version, file)
    }

    pub fn of(case: &'static Case, version: &'static str) -> Self {
        let plan = Plan::read_from(&case.read(version, "plan")[..]).unwrap();
        let plan = plan.accept_public_plain().accept_private_result();
        Self {
            case,
            version,
            client: Client::read_secret_key(&plan, &case.read(version, "secret")[..]).unwrap(),
            keys: PublicKeys::read_from(&plan, &case.read(version, "public")[..]).unwrap(),
            inputs: case
                .secret
                .iter()
                .map(|(name, _)| case.read(version, name))
                .collect(),
            server: server(&plan, &named(case)).unwrap(),
            plan,
        }
    }

    pub fn eval(&self, keys: &PublicKeys, inputs: &[Vec<u8>]) -> Result<Vec<u8>> {
        let readers = inputs
            .iter()
            .map(|file| BlockReader::new(&self.plan, "", Cursor::new(file)));
        let mut reply = Vec::new();
        for block in InputBlocks::share(readers.collect::<Result<Vec<_>>>()?, 0..usize::MAX, &[])? {
            self.server
                .eval_block(keys, &block?)?
                .write_to(&mut reply)?;
        }
        Ok(reply)
    }

    pub fn decrypt(&self, client: &Client, reply: &[u8]) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        for block in Parts::new([BlockReader::new(&self.plan, "", reply)?])? {
            values.extend(client.decrypt::<f64, IxDyn>(&block?)?);
        }
        Ok(values)
    }

    fn name(&self, kind: FileKind, choice: u8) -> &'static str {
        match kind {
            FileKind::Plan => "plan",
            FileKind::PublicKeys => "public",
            FileKind::SecretKey => "secret",
            _ => ["x", "reply"][usize::from(choice % 2)],
        }
    }

    /// A reader stops at the end of its object, so bytes after that are no damage.
    pub fn damage(&self, kind: FileKind, program: &[u8]) {
        let name = self.name(kind, program[0]);
        let original = self.read(name);
        let (steps, _) = program[1..].as_chunks::<5>();
        let mut file = original.clone();
        steps
            .iter()
            .for_each(|[_, step @ ..]| change(&mut file, step));
        assert!(file.starts_with(&original) || self.consume(name, &file).is_err());
    }

    /// Returns whether the file was accepted.
    pub fn forge(&self, kind: FileKind, program: &[u8]) -> bool {
        let name = self.name(kind, program[0]);
        self.consume(name, &forged(&self.read(name), &program[1..]))
            .is_ok()
    }

    fn consume(&self, name: &str, file: &[u8]) -> Result<()> {
        if name != "plan" {
            drop(cipherblas::inspect(file, limits()));
        }
        match name {
            "plan" => return check_forged_plan(&Plan::read_within(file, limits())?, self.case),
            "public" => drop(self.eval(&PublicKeys::read_from(&self.plan, file)?, &self.inputs)?),
            "secret" => {
                let client = Client::read_secret_key(&self.plan, file)?;
                self.decrypt(&client, &self.read("reply"))?;
            }
            "reply" => drop(self.decrypt(&self.client, file)?),
            _ => drop(self.eval(&self.keys, &[&[file.to_vec()], &self.inputs[1..]].concat())?),
        }
        Ok(())
    }
}

/// Each operand's name, whether it is encrypted, and its data.
pub type Operands = Vec<(&'static str, bool, ArrayD<f64>)>;

pub fn named(case: &Case) -> Operands {
    let all = case.names().zip(case.operands()).enumerate();
    all.map(|(at, (name, data))| (name, at < case.secret.len(), data))
        .collect()
}

fn server(plan: &Plan, operands: &Operands) -> Result<Server> {
    let mut plain = operands.iter().filter(|(_, encrypted, _)| !encrypted);
    plain
        .try_fold(Server::builder(plan), |server, (name, _, data)| {
            server.plain(name, data)
        })?
        .prepare()
}

/// Also holds a plan that still states the formula of `case` to that formula's own value. Its graph
/// may have been changed, and a reference is computed from the graph.
pub fn check_forged_plan(plan: &Plan, case: &Case) -> Result<()> {
    let operands = named(case);
    check_plan(plan, &operands)?;
    if plan.formula() == case.formula {
        let got = reference(plan, &operands)?;
        let want = (case.want)(&case.operands());
        let mut pairs = got.iter().zip(&want);
        assert!(
            pairs.all(|(got, want)| (got - want).abs() <= 1e-9 * (1.0 + want.abs())),
            "{got} is not {want}\n{plan}"
        );
    }
    Ok(())
}

fn reference(plan: &Plan, operands: &Operands) -> Result<ArrayD<f64>> {
    let mut reference = Reference::new(plan);
    for (name, _, data) in operands {
        reference = reference.operand(name, data)?;
    }
    reference.evaluate()
}

/// Holds a plan to the security table and, if it takes this data, to its bound.
pub fn check_plan(plan: &Plan, operands: &Operands) -> Result<()> {
    if let Some((degree, log_q)) = plan.ring_degree().zip(plan.log_q()) {
        assert!(log_q <= SECURE_BITS[degree.ilog2() as usize - 10], "{plan}");
    }
    assert!(
        plan.error_bound() >= 0.0 && plan.to_string().contains("privacy"),
        "{plan}"
    );
    let want = reference(plan, operands)?;
    let server = server(plan, operands)?;
    // Its keys take seconds to make.
    if plan.scheme() == Scheme::Paillier {
        return Ok(());
    }
    let plan = &plan.clone().accept_public_plain().accept_private_result();
    let client = Client::generate(plan).unwrap();
    let secret = operands.iter().filter(|(_, encrypted, _)| *encrypted);
    let inputs = secret.map(|(name, _, data)| client.encrypt(name, data));
    let reply = match server.eval(client.public_keys(), &inputs.collect::<Result<Vec<_>>>()?) {
        Err(refusal @ (Error::Limit(_) | Error::Invalid(_))) => return Err(refusal),
        reply => reply.unwrap(),
    };
    let got = match client.decrypt::<f64, IxDyn>(&reply) {
        // A plan with a wide bound is weak, but it states nothing false.
        Err(refusal @ Error::Noise { .. }) => return Err(refusal),
        got => got.unwrap(),
    };
    assert_eq!(got.shape(), want.shape(), "{plan}");
    for (got, want) in got.iter().zip(&want) {
        // The reference has roundings of its own.
        let slack = if plan.is_exact() {
            0.0
        } else {
            1e-14 * want.abs()
        };
        assert!(
            (got - want).abs() <= plan.error_bound() + slack,
            "{got} is not {want}\n{plan}"
        );
    }
    Ok(())
}
