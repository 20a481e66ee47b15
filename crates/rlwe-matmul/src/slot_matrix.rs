use std::io::{Read, Write};

use cipherblas_base::standalone::ObjectType;
use cipherblas_base::{Entropy, Error, Result, parallel};
use cipherblas_rlwe::slots::{Ciphertext, EncryptionKey, Engine, Plaintext, PublicKey, SecretKey};
use ndarray::{Array2, ArrayView2};
use zeroize::Zeroizing;

use crate::arrangement::Arrangement;
use crate::grid;

const FILE: ObjectType = ObjectType::public("a matrix in slots");

/// An encrypted matrix in the slots of some ciphertexts, as [`TiledMap`](crate::diagonal::TiledMap) and
/// [`bicyclic::Product`](crate::bicyclic::Product) take and give it.
#[derive(Clone, Debug)]
pub struct SlotMatrix {
    pub(crate) shape: [usize; 2],
    pub(crate) arrangement: Arrangement,
    /// Row after row.
    pub(crate) tiles: Vec<Ciphertext>,
}

/// The coordinate that holds a slot's entry: its real part under CKKS, and its place in the first row under BFV.
fn coordinate(engine: &Engine, slot: usize) -> usize {
    if engine.plain_modulus().is_some() {
        slot
    } else {
        2 * slot
    }
}

/// One tile, which is `block` and then zeros.
pub(crate) fn encode(
    engine: &Engine,
    arrangement: Arrangement,
    block: ArrayView2<f64>,
    scale: f64,
) -> Result<Plaintext> {
    let degree = engine.params().degree();
    let mut coordinates = Zeroizing::new(vec![0.0; degree]);
    for slot in 0..degree / 2 {
        coordinates[coordinate(engine, slot)] =
            block.get(arrangement.place(slot)).copied().unwrap_or(0.0);
    }
    engine.encode_as(&coordinates, scale, arrangement.layout(), 1)
}

impl SlotMatrix {
    pub(crate) fn encrypt(
        engine: &Engine,
        key: &dyn EncryptionKey,
        arrangement: Arrangement,
        values: ArrayView2<f64>,
    ) -> Result<Self> {
        grid::check_dimensions(values.shape())?;
        let shape = values.dim().into();
        let span = arrangement.span();
        let tiles = grid::try_from_fn(grid::counts(shape, span), |at| {
            let plain = encode(
                engine,
                arrangement,
                values.slice(grid::block(shape, span, at)),
                engine.scale(),
            )?;
            key.encrypt(&plain, &mut Entropy::from_os()?)
        })?;
        Self::new(shape, arrangement, tiles.into_iter().collect())
    }

    /// Refuses tiles that do not make such a matrix.
    pub(crate) fn new(
        shape: [usize; 2],
        arrangement: Arrangement,
        tiles: Vec<Ciphertext>,
    ) -> Result<Self> {
        let span = arrangement.span();
        grid::check_dimensions(&shape)?;
        grid::check_dimensions(&span)?;
        grid::arrange(&tiles, grid::counts(shape, span))?;
        if span[0] * span[1] > tiles[0].engine().params().degree() / 2 {
            return Err(Error::Invalid(
                "a tile has more entries than there are slots".into(),
            ));
        }
        let layout = arrangement.layout();
        tiles
            .iter()
            .filter_map(Ciphertext::layout)
            .try_for_each(|own| own.check_is(&layout))?;
        Ok(Self {
            shape,
            arrangement,
            tiles,
        })
    }

    /// Rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The largest error in any entry that [`decrypt`](Self::decrypt) gives, except with probability 2^-40.
    pub fn error_bound(&self) -> f64 {
        self.tiles
            .iter()
            .map(Ciphertext::error_bound)
            .fold(0.0, f64::max)
    }

    /// The fewest [bits that a tile has left](Ciphertext::bits_left).
    pub fn bits_left(&self) -> f64 {
        self.tiles
            .iter()
            .map(Ciphertext::bits_left)
            .fold(f64::INFINITY, f64::min)
    }

    /// Applies the same operations to each tile, such as a square, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// Whatever `each` returns. What would mix up the entries of a tile is refused.
    pub fn try_map(&self, each: impl Fn(&Ciphertext) -> Result<Ciphertext> + Sync) -> Result<Self> {
        Self::new(
            self.shape,
            self.arrangement,
            parallel::try_map(&self.tiles, each)?,
        )
    }

    /// Combines each tile with the one at its place in `other`, such as by [adding](Ciphertext::add) them.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the two differ in shape or in their tiles.
    pub fn try_zip(
        &self,
        other: &Self,
        each: impl Fn(&Ciphertext, &Ciphertext) -> Result<Ciphertext> + Sync,
    ) -> Result<Self> {
        if self.shape != other.shape {
            return Err(Error::Mismatch(format!(
                "shape mismatch: {:?} meets {:?}",
                self.shape, other.shape
            )));
        }
        other
            .arrangement
            .layout()
            .check_is(&self.arrangement.layout())?;
        let pairs = self.tiles.iter().zip(&other.tiles);
        Self::new(
            self.shape,
            self.arrangement,
            parallel::try_map(pairs, |(own, other)| each(own, other))?,
        )
    }

    /// For one tile, each coordinate that holds an entry for the first time, with the entry's row and column.
    fn entries(&self, index: usize) -> impl Iterator<Item = (usize, [usize; 2])> {
        let span = self.arrangement.span();
        let [_, across] = grid::counts(self.shape, span);
        let corner = [index / across * span[0], index % across * span[1]];
        (0..span[0] * span[1]).filter_map(move |slot| {
            let [row, column] = self.arrangement.place(slot);
            let place = [corner[0] + row, corner[1] + column];
            let is_inside = place[0] < self.shape[0] && place[1] < self.shape[1];
            is_inside.then(|| (coordinate(self.tiles[index].engine(), slot), place))
        })
    }

    fn decrypt_by(
        &self,
        decrypt: impl Fn(&Ciphertext) -> Result<Plaintext> + Sync,
    ) -> Result<Array2<f64>> {
        let decoded = parallel::try_map(&self.tiles, |tile| {
            Ok(Zeroizing::new(decrypt(tile)?.coordinates()))
        })?;
        let mut values = Array2::zeros(self.shape);
        for (index, coordinates) in decoded.iter().enumerate() {
            self.entries(index)
                .for_each(|(coordinate, place)| values[place] = coordinates[coordinate]);
        }
        Ok(values)
    }

    /// Decrypts, as [`SecretKey::decrypt`] does. Under BFV the entries are whole numbers.
    pub fn decrypt(&self, key: &SecretKey) -> Result<Array2<f64>> {
        self.decrypt_by(|tile| key.decrypt(tile))
    }

    /// Decrypts a result that is never shown or encrypted again, as [`SecretKey::decrypt_private`] does.
    pub fn decrypt_private(&self, key: &SecretKey) -> Result<Array2<f64>> {
        self.decrypt_by(|tile| key.decrypt_private(tile))
    }

    /// Writes a matrix as it was encrypted or read.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a computed result. That takes [`write_reply_to`](Self::write_reply_to).
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.tiles.iter().try_for_each(Ciphertext::check_is_safe)?;
        self.write_unprotected_to(sink)
    }

    /// Writes a result for the holder of this `key`'s secret, who learns its entries and nothing else of how it was
    /// computed.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if there is no room to cover the spare slots. One more level always gives it.
    pub fn write_reply_to(&self, key: &PublicKey, sink: impl Write) -> Result<()> {
        let tiles = parallel::try_map(self.tiles.iter().enumerate(), |(index, tile)| {
            let mut is_entry = vec![false; tile.engine().params().degree()];
            self.entries(index)
                .for_each(|(coordinate, _)| is_entry[coordinate] = true);
            key.protect(tile, Some(&|coordinate| is_entry[coordinate]))
        })?;
        Self { tiles, ..*self }.write_unprotected_to(sink)
    }

    /// Writes any matrix as it is. From a computed one, the key's holder can learn the other operands.
    pub fn write_unprotected_to(&self, sink: impl Write) -> Result<()> {
        Ciphertext::write_all_to(FILE, &(self.shape, self.arrangement), &self.tiles, sink)
    }

    /// Reads what any of the three forms of [`write_to`](Self::write_to) has written. It refuses a file that is
    /// damaged, or of another kind or engine.
    pub fn read_from(engine: &Engine, source: impl Read) -> Result<Self> {
        let ((shape, arrangement), tiles) = Ciphertext::read_all_from(FILE, engine, source)?;
        Self::new(shape, arrangement, tiles).map_err(Error::in_a_file)
    }
}
