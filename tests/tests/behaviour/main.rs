//! What a server promises, checked over real sockets on every adapter.
//!
//! A scenario is a function of a [`Host`](host::Host). No scenario asserts how fast anything is.

/// Makes a test of each scenario for each adapter. It runs on one thread and on several, unless
/// the numbers of threads are given.
macro_rules! on_every_adapter {
    ($($scenario:ident),* $(,)?) => {
        on_every_adapter!(threads = [1, 3]; $($scenario),*);
    };
    (threads = $threads:expr; $($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            on_every_adapter!(@ $scenario, $threads, tokio Tokio, smol Smol, mio Mio, tower Tower);
        }
    )*};
    (@ $scenario:ident, $threads:expr, $($test:ident $runtime:ident),*) => {$(
        #[test]
        fn $test() {
            let runtime = mcp_sansio_tests::runtime::Runtime::$runtime;
            crate::host::run(super::$scenario, runtime, &$threads);
        }
    )*};
}

mod backpressure;
mod calls;
mod cancellation;
mod framing;
mod host;
mod limits;
mod operators;
mod probe;
mod resumption;
mod sessions;
mod shutdown;
mod spelling;
mod streams;
mod timeouts;
