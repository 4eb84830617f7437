use super::Gate;

/// Output that a host holds for a client. Until this is dropped it counts against
/// [`max_unsent_bytes`](super::Limits::max_unsent_bytes).
///
/// It is for hosts that speak HTTP themselves: a [`Connection`](super::Connection) counts its own.
#[derive(Debug)]
#[must_use]
pub struct Unsent {
    gate: Gate,
    bytes: usize,
}

impl Unsent {
    /// Counts `bytes`, whether or not they fit.
    pub fn new(gate: &Gate, bytes: usize) -> Self {
        gate.budgets().stalled.force(bytes);
        let gate = gate.clone();
        Self { gate, bytes }
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.gate.budgets().stalled.give_back(self.bytes);
    }
}
