/// A way to order the additions of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schedule {
    /// Cussen's method, with the best number of rounds for each column. It suits tall or sparse
    /// matrices.
    Cussen,
    /// Bos and Coster's method. It suits matrices with few rows.
    BosCoster,
    /// Subset-sum tables. They suit dense matrices.
    Table,
}
