use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use cipherblas::ndarray::{Array2, s};
use cipherblas::{Client, Cut, Job, Operand, Plan, Scheme, Server};
use cipherblas_service::{
    Error, Listener, Remote, RemoteBuilder, RemoteServer, Service, ServiceLimits,
};

pub const ANY_PORT: ([u8; 4], u16) = ([127, 0, 0, 1], 0);
pub const EVAL: &str = "POST /plans/job/eval";
pub const KEYS: &str = "POST /plans/job/keys";

/// Only a test that is failing waits for this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn integers(seed: u64, shape: [usize; 2]) -> Array2<i64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || rng.i64(-9..=9))
}

/// The exact product `x @ w`, with its server.
pub struct Product {
    pub plan: Plan,
    pub w: Array2<i64>,
    pub server: Server,
}

pub static SMALL: LazyLock<Product> = LazyLock::new(|| Product::new([4, 6, 3], Scheme::Bfv));

/// Its reply is larger than the buffers of a connection.
pub static WIDE: LazyLock<Product> = LazyLock::new(|| Product::new([4096, 2, 1500], Scheme::Bfv));

/// It takes many seconds to evaluate, and no test waits for that.
pub static SLOW: LazyLock<Product> =
    LazyLock::new(|| Product::new([256, 2, 4000], Scheme::Ristretto));

impl Product {
    pub fn new(shape: [usize; 3], scheme: Scheme) -> Self {
        let [rows, inner, columns] = shape;
        let job = Job::new("x @ w")
            .unwrap()
            .encrypted("x", Operand::integer([rows, inner], -9..=9))
            .plain("w", Operand::integer([inner, columns], -9..=9));
        let plan = job.scheme(scheme).plan().unwrap();
        Self::with_weights(&plan, integers(0, [inner, columns]))
    }

    pub fn with_weights(plan: &Plan, w: Array2<i64>) -> Self {
        let builder = Server::builder(plan).plain("w", &w).unwrap();
        Self {
            server: builder.prepare().unwrap(),
            plan: plan.clone(),
            w,
        }
    }

    /// An operand of the declared shape.
    pub fn operand(&self, seed: u64) -> Array2<i64> {
        let shape = self.plan.operand_shape("x").unwrap();
        integers(seed, [shape[0], shape[1]])
    }
}

/// A client whose keys are registered.
pub struct User {
    pub client: Client,
    pub server: RemoteServer,
}

impl User {
    pub fn new(remote: &Remote, name: &str) -> Self {
        let plan = remote.plan(name).unwrap();
        let client = Client::generate(&plan).unwrap();
        let server = remote.register(name, &plan, client.public_keys()).unwrap();
        Self { client, server }
    }

    pub fn ask(&self, x: &Array2<i64>) -> Result<Array2<i64>, Error> {
        let reply = self.server.eval([&self.client.encrypt("x", x)?])?;
        Ok(self.client.decrypt(&reply)?)
    }

    pub fn assert_gets(&self, product: &Product, seed: u64) {
        let x = product.operand(seed);
        assert_eq!(self.ask(&x).unwrap(), x.dot(&product.w));
    }
}

/// The file of `x` in row blocks.
pub fn in_blocks(client: &Client, name: &str, x: &Array2<i64>) -> Vec<u8> {
    let cut = Cut::new(client.plan(), name, x.shape()).unwrap();
    let blocks = cut.blocks().enumerate().map(|(index, rows)| {
        let block = client.encrypt_block(&cut, index, &x.slice(s![rows, ..]));
        block.unwrap().to_bytes()
    });
    Vec::from_iter(blocks).concat()
}

/// A running service that has a product under the name `job`.
pub struct Fixture {
    pub service: Service,
    pub listener: Listener,
}

impl Fixture {
    pub fn new(product: &Product, adjust: impl FnOnce(&mut ServiceLimits)) -> Self {
        let service = service(product, adjust);
        let listener = Listener::builder(ANY_PORT).start(service.router()).unwrap();
        Self { service, listener }
    }

    pub fn small() -> Self {
        Self::new(&SMALL, |_| {})
    }

    pub fn remote(&self) -> Remote {
        impatient(&self.listener.url()).build().unwrap()
    }

    pub fn user(&self) -> User {
        User::new(&self.remote(), "job")
    }

    pub fn wire(&self) -> Wire {
        Wire::to(self.listener.address())
    }

    /// Registers new keys by hand, and encrypts an operand under them.
    pub fn request(&self, product: &Product) -> Prepared {
        let client = Client::generate(&product.plan).unwrap();
        let keys = client.public_keys().to_bytes();
        let id = self.wire().send(KEYS, "", &keys).answer().text();
        Prepared {
            header: format!("cipherblas-keys: {id}\r\n"),
            body: client.encrypt("x", &product.operand(1)).unwrap().to_bytes(),
            client,
        }
    }

    pub fn metrics(&self) -> String {
        self.wire().send("GET /metrics", "", b"").answer().text()
    }

    /// Waits until the metrics have this `line`, without its prefix.
    pub fn await_metric(&self, line: &str) {
        let line = format!("\ncipherblas_{line}\n");
        let start = Instant::now();
        while !self.metrics().contains(&line) {
            assert!(start.elapsed() < PATIENCE, "{line}{}", self.metrics());
            thread::sleep(Duration::from_millis(10));
        }
    }
}

pub fn service(product: &Product, adjust: impl FnOnce(&mut ServiceLimits)) -> Service {
    let mut limits = ServiceLimits::default();
    adjust(&mut limits);
    let service = Service::new(limits);
    service.publish("job", product.server.clone()).unwrap();
    service
}

/// A client that sends nothing twice to a busy service.
pub fn impatient(url: &str) -> RemoteBuilder {
    Remote::builder(url)
        .retry_for(Duration::ZERO)
        .timeout(PATIENCE)
}

/// The status of a refusal.
pub fn status<T: std::fmt::Debug>(outcome: Result<T, Error>) -> u16 {
    match outcome {
        Err(Error::Refused { status, .. }) => status,
        other => panic!("{other:?} is no refusal"),
    }
}

pub struct Prepared {
    pub client: Client,
    /// The header line that names its keys.
    pub header: String,
    pub body: Vec<u8>,
}

/// A connection that sends any bytes.
pub struct Wire(BufReader<TcpStream>);

pub struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Wire {
    pub fn to(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn write(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Sends the head of a request whose body has this `length`.
    pub fn begin(self, route: &str, headers: &str, length: usize) -> Self {
        self.write(format!(
            "{route} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n"
        ))
    }

    pub fn send(self, route: &str, headers: &str, body: &[u8]) -> Self {
        self.begin(route, headers, body.len()).write(body)
    }

    /// Sends a body that declares no length.
    pub fn send_chunked(self, route: &str, headers: &str, body: &[u8]) -> Self {
        let length = body.len();
        let head = format!(
            "{route} HTTP/1.1\r\n{headers}Transfer-Encoding: chunked\r\n\r\n{length:x}\r\n"
        );
        self.write(head).write(body).write("\r\n0\r\n\r\n")
    }

    /// Reads a response. Its body is short if the connection closes early.
    pub fn answer(mut self) -> Answer {
        let lines = (&mut self.0).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = Vec::new();
        self.0.take(length.unwrap_or(0)).read_to_end(&mut body).ok();
        Answer {
            status: head[0][9..12].parse().unwrap(),
            body,
        }
    }

    /// Whether the service closes the connection, and sends nothing first.
    pub fn gets_closed(mut self) -> bool {
        let outcome = self.0.read(&mut [0]).map_err(|error| error.kind());
        matches!(outcome, Ok(0) | Err(std::io::ErrorKind::ConnectionReset))
    }
}

impl Answer {
    pub fn text(self) -> String {
        String::from_utf8(self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_refuses(self, status: u16, reason: &str) {
        let found = self.status;
        let text = self.text();
        assert!(found == status && text.contains(reason), "{found}: {text}");
    }
}
