//! Which replies have been decrypted under a key, and how much of its budget they took.

/// A secret hash of a reply. A server cannot aim for a collision, so 128 bits are enough.
pub(crate) type ReplyName = [u8; 16];

/// A part of a key's budget. Plans allow different numbers of values, so parts are added up in place of values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Portion(pub(super) u128);

impl Portion {
    /// A budget has under 2^64 values, so each takes over 2^26 units, and rounding is negligible. A reply has at most
    /// 2^33 entries and verdicts, so its product with this fits 128 bits.
    const WHOLE: Self = Self(1 << 90);

    /// What this many `values` take of a `budget`. It rounds down, so that replies which fill the budget exactly fit.
    pub(crate) fn of(values: u64, budget: u64) -> Self {
        Self(u128::from(values).saturating_mul(Self::WHOLE.0) / u128::from(budget))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(super) spent: Portion,
    /// In the order in which they were first decrypted.
    pub(super) replies: Vec<ReplyName>,
}

impl Ledger {
    pub(crate) fn has_room_for(&self, portion: Portion) -> bool {
        self.spent.0.saturating_add(portion.0) <= Portion::WHOLE.0
    }

    /// Charges for a `reply`, unless it has been paid for. It returns false, and changes nothing, if there is no room.
    pub(crate) fn spend(&mut self, reply: ReplyName, portion: Portion) -> bool {
        if self.replies.contains(&reply) {
            return true;
        }
        if !self.has_room_for(portion) {
            return false;
        }
        self.spent.0 += portion.0;
        self.replies.push(reply);
        true
    }
}
