//! Sign-in, refresh and step-up on each front end, in both eras.

use mcp_sansio::model::Revision;
use serde_json::json;

use crate::world::World;

macro_rules! whole_life {
    ($client:path, $wait:expr) => {
        use $client as client;
        for revision in [None, Some(Revision::LATEST_WITH_SESSIONS)] {
            let world = World::new();
            let options = world.options(world.oauth());
            let options = options.configure(|config| config.revision = revision);
            let client = $wait(client::connect(options)).unwrap();
            assert_eq!(world.counts(), [1, 1, 0]);

            world.revoke_access();
            let text = "é".repeat(300_000);
            let echoed = $wait(client.call_tool("echo", json!({ "text": text }))).unwrap();
            assert_eq!(echoed.first_text(), Some(text.as_str()));
            assert_eq!(world.counts(), [1, 1, 1]);

            let touched = $wait(client.call_tool("touch", json!({"uri": "test://a"}))).unwrap();
            assert_eq!(touched.first_text(), Some("done"));
            assert_eq!(world.provider.books().sign_ins, ["read", "read write"]);
            $wait(client.close()).unwrap();
        }
    };
}

#[test]
fn tokio() {
    fn wait<F: Future>(future: F) -> F::Output {
        thread_local!(static RUNTIME: tokio::runtime::Runtime = tokio::runtime::Runtime::new().unwrap());
        RUNTIME.with(|runtime| runtime.block_on(future))
    }
    whole_life!(mcp_sansio_tokio::client, wait);
}

#[test]
fn smol() {
    whole_life!(mcp_sansio_smol::client, smol::block_on);
}

#[test]
#[allow(clippy::unit_arg)]
fn mio() {
    whole_life!(mcp_sansio_mio::client, std::convert::identity);
}
