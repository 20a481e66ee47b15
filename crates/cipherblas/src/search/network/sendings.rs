//! Chooses the primes, the lift and the bits with which a ciphertext goes into the reply.

use cipherblas_base::Result;
use cipherblas_circuits::ckks::chain::Chain;
use cipherblas_ir::KeptBits;
use cipherblas_program::network::{Outgoing, Sending, Sent};
use cipherblas_rlwe::defence::Defences;

use crate::search::tables::RESULT_SHARE;

/// The least modulus that holds these ciphertexts, with every bit that can be kept. If none does, the sending has all
/// limbs, and its room is to be refused.
pub(super) fn widest(outgoing: &Outgoing, chain: &Chain, defences: Defences) -> Result<Sending> {
    let whole = |limbs| Sending {
        limbs,
        lift: 1.0,
        bits: KeptBits::WIDEST,
    };
    // Noise that the reply adds takes a little more.
    let room = outgoing.sent(whole(1), chain, defences)?.room * 1.01;
    let lift =
        |limbs| (RESULT_SHARE * chain.divisor(limbs, limbs) / (room * outgoing.scale)).floor();
    let limbs = (1..=outgoing.limbs).find(|&limbs| lift(limbs) >= 1.0);
    Ok(limbs.map_or(whole(outgoing.limbs), |limbs| Sending {
        lift: lift(limbs),
        ..whole(limbs)
    }))
}

/// The sending with the fewest bits that `is_good`, or else the widest.
pub(super) fn narrowest(
    outgoing: &Outgoing,
    chain: &Chain,
    defences: Defences,
    is_good: impl Fn(&Sent) -> bool,
) -> Result<Sending> {
    let mut sending = widest(outgoing, chain, defences)?;
    let serves = |sending: Sending| {
        outgoing
            .sent(sending, chain, defences)
            .is_ok_and(|sent| is_good(&sent) && sent.check_room(chain).is_ok())
    };
    // The mask meets the secret, so it needs more bits. Each gets one to spare while the other is chosen.
    let least = |with: &dyn Fn(u32) -> KeptBits, sending: Sending| {
        let all = Vec::from_iter(1..=KeptBits::WIDEST.mask);
        all[all
            .partition_point(|&bits| {
                !serves(Sending {
                    bits: with(bits),
                    ..sending
                })
            })
            .min(all.len() - 1)]
    };
    let widest = KeptBits::WIDEST.mask;
    let mask = widest.min(least(&|mask| KeptBits { mask, body: widest }, sending) + 1);
    sending.bits = KeptBits {
        mask,
        body: least(&|body| KeptBits { mask, body }, sending),
    };
    Ok(sending)
}
