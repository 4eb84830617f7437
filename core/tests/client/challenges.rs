use mcp_sansio::client::Action;
use serde_json::json;

use crate::rig::*;

#[test]
fn refused_calls_share_one_challenge() {
    let mut config = config();
    config.authorizes = true;
    config.headers.append("authorization", b"Bearer old");
    for mut rig in Rig::both_eras(&config) {
        let [first, second, late] = [(); 3].map(|()| rig.call());
        let field = "www-authenticate: Bearer scope=\"a\"\r\n";
        rig.respond(&first.1, 401, field, "");
        rig.respond(&second.1, 401, field, "");
        let [Action::Authorize(challenge)] = &rig.actions()[..] else {
            panic!("expected one challenge");
        };
        assert_eq!(challenge.www_authenticate, "Bearer scope=\"a\"");
        rig.wait(secs(300));
        rig.endpoint.authorize(rig.now, Ok("new"));
        rig.respond(&late.1, 401, field, "");
        for _ in 0..3 {
            let sent = rig.expect("tools/call");
            assert!(
                sent.head
                    .headers()
                    .get_all("authorization")
                    .eq([b"Bearer new"])
            );
            rig.reply(&sent, json!({}));
        }
        for call in [first.0, second.0, late.0] {
            rig.outcome(call).unwrap();
        }

        let (call, mut sent) = rig.call();
        for _ in 0..3 {
            rig.respond(&sent, 403, field, "");
            rig.endpoint.authorize(rig.now, Ok("wider"));
            sent = rig.expect("tools/call");
        }
        rig.respond(&sent, 403, field, "");
        rig.expect_error(call, "not authorized", false);

        let (call, sent) = rig.call();
        rig.respond(&sent, 401, field, "");
        rig.endpoint.authorize(rig.now, Err("the user said no"));
        rig.expect_error(call, "the user said no", false);
    }
}

fn lacks(scope: &str) -> String {
    format!("www-authenticate: Bearer error=insufficient_scope, scope={scope}\r\n")
}

#[track_caller]
fn expect_challenge(rig: &mut Rig, words: &str) {
    match &rig.actions()[..] {
        [Action::Authorize(challenge)] if challenge.www_authenticate.contains(words) => {}
        other => panic!("expected a challenge with {words}: {other:?}"),
    }
}

#[test]
fn a_denied_scope_fails_only_the_calls_that_need_it() {
    let mut config = config();
    config.authorizes = true;
    for mut rig in Rig::both_eras(&config) {
        let [admin, admin_too, expired, expired_too, read] = [(); 5].map(|()| rig.call());
        rig.respond(&admin.1, 403, &lacks("admin"), "");
        rig.respond(&admin_too.1, 403, &lacks("admin"), "");
        rig.respond(&expired.1, 401, "www-authenticate: Bearer a=1\r\n", "");
        rig.respond(&expired_too.1, 401, "www-authenticate: Bearer a=2\r\n", "");
        rig.respond(&read.1, 403, &lacks("read"), "");

        expect_challenge(&mut rig, "admin");
        rig.endpoint.authorize(rig.now, Err("no admin"));
        rig.expect_error(admin.0, "no admin", false);
        rig.expect_error(admin_too.0, "no admin", false);

        expect_challenge(&mut rig, "a=");
        rig.endpoint.authorize(rig.now, Err("no token"));
        rig.expect_error(expired.0, "no token", false);
        rig.expect_error(expired_too.0, "no token", false);

        expect_challenge(&mut rig, "read");
        rig.endpoint.authorize(rig.now, Ok("reader"));
        let sent = rig.expect("tools/call");
        rig.reply(&sent, json!({}));
        rig.outcome(read.0).unwrap();
    }
}

#[test]
fn calls_that_each_need_another_scope_all_get_their_turn() {
    let mut config = config();
    config.authorizes = true;
    for mut rig in Rig::both_eras(&config) {
        let (calls, mut sent): (Vec<_>, Vec<_>) = (0..8).map(|_| rig.call()).unzip();
        for (granted, call) in calls.into_iter().enumerate() {
            for (scope, sent) in (granted..).zip(&sent) {
                rig.respond(sent, 403, &lacks(&scope.to_string()), "");
            }
            expect_challenge(&mut rig, &format!("scope={granted}"));
            rig.endpoint.authorize(rig.now, Ok("wider"));
            sent.fill_with(|| rig.expect("tools/call"));
            rig.reply(&sent.remove(0), json!({}));
            rig.outcome(call).unwrap();
        }
    }
}
