//! One suite for the three front ends, over real sockets, against our own server in both eras.
//!
//! The suite is written in blocking style. Each front end gives it `wait`, which runs what one of
//! its methods returns, and `next_change`, where their shapes differ.

#![allow(clippy::duplicate_mod, clippy::unit_arg)]

mod rig;

#[path = "."]
mod on_tokio {
    use std::sync::LazyLock;

    use mcp_sansio::model::Change;
    use mcp_sansio_tokio::client;
    use tokio::runtime::Runtime;

    mod suite;

    fn wait<F: Future>(future: F) -> F::Output {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
        RUNTIME.block_on(future)
    }

    fn next_change(changes: &mut client::Changes) -> Result<Option<Change>, client::Error> {
        wait(changes.next())
    }

    #[test]
    fn dropping_a_calls_future_cancels_it() {
        crate::rig::in_both_eras(|served, options| {
            let client = wait(client::connect(options)).unwrap();
            let caller = client.clone();
            let sleep = async move {
                caller
                    .call_tool("sleep", serde_json::json!({ "ms": 600_000 }))
                    .await
            };
            let mut tasks = tokio::task::JoinSet::new();
            wait(async { drop(tasks.spawn(sleep)) });
            served.await_running(1);
            tasks.abort_all();
            served.await_running(0);
        });
    }

    #[test]
    fn a_client_that_outlives_its_runtime_fails_its_calls() {
        crate::rig::in_both_eras(|served, options| {
            let client = Runtime::new()
                .unwrap()
                .block_on(client::connect(options))
                .unwrap();
            assert_eq!(
                wait(client.ping()).unwrap_err().kind(),
                &client::ErrorKind::Closed
            );
            let has_no_session = served.revision.is_stateless();
            assert_eq!(wait(client.close()).is_ok(), has_no_session);
        });
    }
}

#[path = "."]
mod on_smol {
    use mcp_sansio::model::Change;
    use mcp_sansio_smol::client;
    use smol::block_on as wait;

    mod suite;

    fn next_change(changes: &mut client::Changes) -> Result<Option<Change>, client::Error> {
        wait(changes.next())
    }
}

#[path = "."]
mod on_mio {
    use std::convert::identity as wait;

    use mcp_sansio::model::{Change, ElicitAction, ElicitResult};
    use mcp_sansio_mio::client;

    mod suite;

    fn next_change(changes: &mut client::Changes) -> Result<Option<Change>, client::Error> {
        changes.next().transpose()
    }

    #[test]
    fn a_callback_that_would_stop_the_loop_fails_instead() {
        crate::rig::in_both_eras(|_, options| {
            let other = client::connect(options.clone()).unwrap();
            let options = options.on_form(async move |_| {
                other.ping().unwrap();
                Ok(ElicitResult::new(ElicitAction::Decline))
            });
            let outcome = client::connect(options).unwrap().call_tool("confirm", ());
            assert!(format!("{outcome:?}").contains("panicked"), "{outcome:?}");
        });
    }
}
