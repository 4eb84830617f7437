//! The ways to a token.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{io, thread};

use mcp_sansio::model::CallToolResult;
use mcp_sansio_mio::client::oauth::{Credentials, OAuth, Record, Store};
use mcp_sansio_mio::client::{Options, Request, connect};
use serde_json::json;

use crate::provider::ROBOT;
use crate::world::{Slot, World, assert_unauthorized, touch, visit};

#[test]
fn many_calls_of_many_clients_share_one_sign_in_and_one_refresh() {
    let world = World::new();
    let oauth = world.oauth();
    let clients = thread::scope(|scope| {
        let connect = |_| scope.spawn(|| world.connect(oauth.clone()).unwrap());
        [0; 3].map(connect).map(|client| client.join().unwrap())
    });
    assert_eq!(world.counts(), [1, 1, 0]);
    world.revoke_access();
    let echo = || Request::call_tool("echo", json!({"text": "hi"})).unwrap();
    let calls = Vec::from_iter((0..30).map(|n| clients[n % 3].start(echo())));
    for call in calls {
        assert_eq!(
            call.result::<CallToolResult>().unwrap().first_text(),
            Some("hi")
        );
    }
    assert_eq!(world.counts(), [1, 1, 1]);
}

#[test]
fn later_runs_use_the_stored_token_and_then_the_refresh_token_rotated_or_not() {
    for never_rotates in [false, true] {
        let (world, slot) = (World::new(), Slot::default());
        world.provider.books().never_rotates = never_rotates;
        let run = || world.connect(world.oauth().store(slot.clone())).unwrap();
        run();
        run();
        assert_eq!(world.counts(), [1, 1, 0]);
        for refreshes in 1..=3 {
            world.revoke_access();
            run();
            assert_eq!(world.counts(), [1, 1, refreshes]);
        }
    }
}

#[test]
fn an_outage_costs_no_refresh_token() {
    let (world, slot) = (World::new(), Slot::default());
    let client = world.connect(world.oauth().store(slot)).unwrap();
    world.revoke_access();
    world.provider.books().is_down = true;
    for _ in 0..3 {
        assert_unauthorized(client.ping(), "503");
    }
    world.provider.books().is_down = false;
    client.ping().unwrap();
    assert_eq!(world.counts(), [1, 1, 1]);
}

#[test]
fn a_revoked_grant_needs_a_sign_in_and_a_forgotten_client_a_registration() {
    let world = World::new();
    let client = world.connect(world.oauth()).unwrap();
    world.revoke_access();
    world.provider.books().grants.clear();
    client.ping().unwrap();
    assert_eq!(world.counts()[1..], [2, 0]);

    let registrations = world.counts()[0];
    world.revoke_access();
    world.provider.books().clients.clear();
    client.ping().unwrap();
    assert_eq!(world.counts(), [registrations + 1, 3, 0]);
}

struct Full;

impl Store for Full {
    fn load(&self, _: &str) -> io::Result<Option<Record>> {
        Ok(None)
    }

    fn save(&self, _: &str, _: &Record) -> io::Result<()> {
        Err(io::ErrorKind::StorageFull.into())
    }
}

#[test]
fn clones_with_stores_of_their_own_share_no_token() {
    let world = World::new();
    let template = world.oauth();
    let _first_user = world.connect(template.clone().store(Full)).unwrap();
    let _second_user = world.connect(template.store(Slot::default())).unwrap();
    assert_eq!(world.counts(), [2, 2, 0]);
}

#[test]
fn a_store_that_cannot_be_written_loses_no_rotated_token() {
    let world = World::new();
    let client = world.connect(world.oauth().store(Full)).unwrap();
    world.revoke_access();
    client.ping().unwrap();
    assert_eq!(world.counts(), [1, 1, 1]);
}

#[test]
fn a_record_has_a_version_and_hides_its_secrets() {
    let (world, slot) = (World::new(), Slot::default());
    world.connect(world.oauth().store(slot.clone())).unwrap();
    let shown = format!("{:?}", slot.load("").unwrap().unwrap());
    assert!(!shown.contains(&world.provider.books().live[0]) && !shown.contains("refresh-"));

    let json = slot.0.lock().unwrap().take().unwrap();
    *slot.0.lock().unwrap() = Some(json.replace(r#""version":"1""#, r#""version":"2""#));
    assert_unauthorized(
        world.connect(world.oauth().store(slot)),
        "store cannot be read",
    );
}

#[test]
fn a_program_without_a_user_renews_and_steps_up() {
    let (world, slot) = (World::new(), Slot::default());
    let robot = Credentials::new(&world.provider.site.url, ROBOT.0);
    let oauth = OAuth::client_credentials(robot.clone().secret(ROBOT.1));
    let client = world.connect(oauth.store(slot.clone())).unwrap();
    world.revoke_access();
    touch(&client).unwrap();
    assert_eq!(world.provider.site.visits("/token"), 3);
    assert!(!slot.0.lock().unwrap().as_ref().unwrap().contains(ROBOT.1));

    let impostor = OAuth::client_credentials(robot.secret("wrong"));
    assert_unauthorized(world.connect(impostor), "invalid_client");
}

#[test]
fn an_application_can_take_the_redirect_itself() {
    let world = World::new();
    let provider = world.provider.clone();
    let oauth = OAuth::redirecting_to("app.example:/done", async move |page: String| {
        Ok(provider.approve(&page).unwrap().into())
    });
    touch(&world.connect(oauth.scopes("write")).unwrap()).unwrap();
    assert_eq!(world.provider.books().sign_ins, ["read write"]);
}

#[test]
fn a_server_without_resource_metadata_is_its_own_issuer_with_or_without_a_slash() {
    for end in ["", "/"] {
        let world = World::new();
        let site = &world.provider.site;
        site.respond("/mcp", "HTTP/1.1 401 Unauthorized\r\n\r\n");
        let issuer = format!("{}{end}", site.url);
        world.provider.describe(|it| it["issuer"] = issuer.into());
        let oauth = OAuth::browser(async |_| Err(io::Error::other("no screen")));
        let options = Options::new(format!("{}/mcp", site.url)).oauth(oauth);
        let options = options.trust(world.certificates.connector());
        assert_unauthorized(connect(options), "no screen");
    }
}

#[test]
fn a_slow_user_does_not_run_into_the_call_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let world = World::new();
    let oauth = world.oauth_with(|_| thread::sleep(TIMEOUT + Duration::from_secs(1)));
    connect(world.options(oauth).call_timeout(TIMEOUT)).unwrap();
}

#[test]
fn stray_requests_do_not_end_a_sign_in() {
    let world = World::new();
    let oauth = world.oauth_with(|redirect| {
        let address = ("127.0.0.1", redirect.port().unwrap());
        let _silent = [0; 40].map(|_| TcpStream::connect(address).unwrap());
        for stray in ["/favicon.ico", "?code=forged", "?error=forged&state=wrong"] {
            assert_eq!(visit(&redirect.join(stray).unwrap()), 404);
        }
    });
    world.connect(oauth).unwrap();
}

#[test]
fn a_token_goes_to_no_other_resource_even_if_the_store_offers_it() {
    let (first, slot) = (World::new(), Slot::default());
    first.connect(first.oauth().store(slot.clone())).unwrap();
    let token = first.provider.books().live[0].clone();

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let second = World::with(first.provider.clone(), first.certificates.clone(), listener);
    second.connect(second.oauth().store(slot)).unwrap();
    assert!(!second.shown.lock().unwrap().contains(&token));
    assert_eq!(second.counts(), [2, 2, 0]);
}

#[test]
fn a_process_that_loses_the_race_to_refresh_takes_the_winners_token() {
    /// Gives what the slot held before the race, once.
    struct Late(Slot, Slot);
    impl Store for Late {
        fn load(&self, server: &str) -> io::Result<Option<Record>> {
            let before = self.0.load(server)?;
            self.0.0.lock().unwrap().take();
            Ok(before.or(self.1.load(server)?))
        }
        fn save(&self, server: &str, record: &Record) -> io::Result<()> {
            self.1.save(server, record)
        }
    }
    let (world, before, slot) = (World::new(), Slot::default(), Slot::default());
    let winner = world.connect(world.oauth().store(slot.clone())).unwrap();
    let late = Late(before.clone(), slot.clone());
    let loser = world.connect(world.oauth().store(late)).unwrap();
    before.save("", &slot.load("").unwrap().unwrap()).unwrap();
    world.revoke_access();
    winner.ping().unwrap();
    loser.ping().unwrap();
    assert_eq!(world.counts(), [1, 1, 1]);
}
