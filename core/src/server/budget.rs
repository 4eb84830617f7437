use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A count of something scarce, shared by all connections and shards of a server.
#[derive(Debug)]
pub(super) struct Budget {
    used: AtomicUsize,
    limit: usize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            used: AtomicUsize::new(0),
            limit,
        }
    }

    /// Takes `amount`, if that much is left.
    #[must_use]
    pub(super) fn take(&self, amount: usize) -> bool {
        self.take_below(amount, self.limit)
    }

    /// Takes `amount` bytes for one who will then hold `holding`. Large holders cannot have the
    /// last quarter, so that a few of them do not shut out everyone else.
    #[must_use]
    pub(super) fn take_bytes(&self, amount: usize, holding: usize) -> bool {
        let is_small = holding <= (self.limit / 4096).max(1024);
        self.take_below(
            amount,
            if is_small {
                self.limit
            } else {
                self.limit / 4 * 3
            },
        )
    }

    /// Counts what is already in use, whether or not it fits.
    pub(super) fn force(&self, amount: usize) {
        self.used.fetch_add(amount, Relaxed);
    }

    pub(super) fn give_back(&self, amount: usize) {
        self.used.fetch_sub(amount, Relaxed);
    }

    pub(super) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn take_below(&self, amount: usize, limit: usize) -> bool {
        let grow = |used: usize| used.checked_add(amount).filter(|used| *used <= limit);
        self.used.fetch_update(Relaxed, Relaxed, grow).is_ok()
    }
}
