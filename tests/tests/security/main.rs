//! TLS and authorization over real sockets, on every adapter. All peers are on loopback.

/// Makes a test of each scenario for each of the adapters.
macro_rules! on_adapters {
    ($adapters:tt: $($scenario:ident),* $(,)?) => {
        $(mod $scenario { on_adapters!(@ $scenario, $adapters); })*
    };
    (@ $scenario:ident, [$($test:ident $runtime:ident),*]) => {$(
        #[test]
        fn $test() {
            super::$scenario(mcp_sansio_tests::runtime::Runtime::$runtime);
        }
    )*};
}

mod certificates;
mod jwks;
mod jwt;
mod served;
mod tls;
mod tokens;
