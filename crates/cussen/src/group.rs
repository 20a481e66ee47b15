use core::cell::Cell;

/// An abelian group. An *operation* is one addition, subtraction or doubling.
pub trait Group {
    /// A member of the group.
    type Element: Clone;
    /// An element in the form that is cheapest to add. It may be `Element` itself.
    type Addend: Clone;

    /// The identity.
    fn zero(&self) -> Self::Element;
    /// Converts an element that is about to be added, perhaps many times.
    fn prepare(&self, element: &Self::Element) -> Self::Addend;
    /// `sum += addend`.
    fn add(&self, sum: &mut Self::Element, addend: &Self::Addend);
    /// `sum -= addend`.
    fn subtract(&self, sum: &mut Self::Element, addend: &Self::Addend);
    /// `element = -element`, which schedules take to be free.
    fn negate(&self, element: &mut Self::Element);

    /// `element += element`.
    fn double(&self, element: &mut Self::Element) {
        self.add(element, &self.prepare(element));
    }

    /// Says that `element` is about to be added to. Large elements can start to load.
    fn prefetch(&self, _element: &Self::Element) {}

    /// Swaps the two if `swap`. Override it without a branch to make [`ladder`] constant-time.
    fn swap_if(&self, swap: bool, one: &mut Self::Element, other: &mut Self::Element) {
        if swap {
            core::mem::swap(one, other);
        }
    }
}

/// The low `bits` of `scalar` times `element`, in exactly 2·`bits` operations whatever they are:
/// the Montgomery ladder, which is the paper's Algorithm 1.
pub fn ladder<G: Group>(group: &G, element: &G::Element, scalar: u128, bits: u32) -> G::Element {
    let mut low = group.zero();
    let mut high = element.clone();
    let mut swapped = false;
    for position in (0..bits.min(u128::BITS)).rev() {
        let bit = scalar >> position & 1 == 1;
        group.swap_if(bit != swapped, &mut low, &mut high);
        swapped = bit;
        group.add(&mut high, &group.prepare(&low));
        group.double(&mut low);
    }
    group.swap_if(swapped, &mut low, &mut high);
    low
}

/// The integers modulo 2^64.
#[derive(Clone, Copy, Debug, Default)]
pub struct Integers;

impl Group for Integers {
    type Element = i64;
    type Addend = i64;

    fn zero(&self) -> i64 {
        0
    }

    fn prepare(&self, element: &i64) -> i64 {
        *element
    }

    fn add(&self, sum: &mut i64, addend: &i64) {
        *sum = sum.wrapping_add(*addend);
    }

    fn subtract(&self, sum: &mut i64, addend: &i64) {
        *sum = sum.wrapping_sub(*addend);
    }

    fn negate(&self, element: &mut i64) {
        *element = element.wrapping_neg();
    }
}

/// Another group, with a count of the operations done in it.
#[derive(Debug, Default)]
pub struct Counting<G> {
    group: G,
    operations: Cell<u64>,
}

impl<G> Counting<G> {
    /// Starts at zero.
    pub fn new(group: G) -> Self {
        Self {
            group,
            operations: Cell::new(0),
        }
    }

    /// Additions, subtractions and doublings so far.
    pub fn operations(&self) -> u64 {
        self.operations.get()
    }

    fn counted(&self) -> &G {
        self.operations.set(self.operations.get() + 1);
        &self.group
    }
}

impl<G: Group> Group for Counting<G> {
    type Element = G::Element;
    type Addend = G::Addend;

    fn zero(&self) -> G::Element {
        self.group.zero()
    }

    fn prepare(&self, element: &G::Element) -> G::Addend {
        self.group.prepare(element)
    }

    fn add(&self, sum: &mut G::Element, addend: &G::Addend) {
        self.counted().add(sum, addend);
    }

    fn subtract(&self, sum: &mut G::Element, addend: &G::Addend) {
        self.counted().subtract(sum, addend);
    }

    fn negate(&self, element: &mut G::Element) {
        self.group.negate(element);
    }

    fn double(&self, element: &mut G::Element) {
        self.counted().double(element);
    }

    fn swap_if(&self, swap: bool, one: &mut G::Element, other: &mut G::Element) {
        self.group.swap_if(swap, one, other);
    }
}
