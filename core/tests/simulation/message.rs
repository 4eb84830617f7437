//! What a client makes of each message, and what it holds the server to.

use serde_json::{Value, json};

use crate::client::Purpose;
use crate::task::Task;
use crate::world::Scene;

impl Task {
    pub(crate) fn receive(&mut self, scene: &mut Scene, message: &Value) {
        let params = &message["params"];
        match (message["method"].as_str(), &self.purpose) {
            (None, _) if self.reader.status >= 400 => assert!(message["error"].is_object()),
            (Some("notifications/message"), _) if params["logger"] == "mcp-sansio" => {
                self.receive_warning(scene, params["data"].as_str().unwrap());
            }
            (Some("notifications/progress"), Purpose::Call(..)) => {
                let job = self.own(&params["progressToken"]);
                let step = params["progress"].as_u64().unwrap() as u32;
                let job = &mut scene.jobs[job];
                assert!(step > job.seen, "repeated or out of order: {message}");
                assert!(!job.is_answered, "progress after the answer");
                assert_eq!(params["message"].as_str().unwrap().len(), job.size);
                self.skip((step - job.seen - 1).into());
                job.seen = step;
            }
            (Some("roots/list"), Purpose::Call(..)) => self.receive_question(scene, message),
            (Some("notifications/cancelled"), Purpose::Call(..)) => {}
            (None, Purpose::Call(jobs, _)) => {
                let mut jobs = jobs.iter().copied();
                let job = jobs.find(|&job| message["id"] == scene.jobs[job].id);
                self.receive_answer(scene, job.expect("someone else's answer"), message);
            }
            (Some(method), Purpose::Watch) => self.receive_news(scene, method, params),
            (None, Purpose::Watch) => assert!(scene.is_shut_down && message["id"] == self.client),
            (None, Purpose::Subscribe) => {
                scene.clients[self.client].is_subscribed = message["result"].is_object();
            }
            (None, Purpose::Initialize) => assert_eq!(
                message["result"]["protocolVersion"],
                scene.clients[self.client].revision.as_str()
            ),
            (_, purpose) => panic!("{message} has no place in {purpose:?}"),
        }
    }

    fn receive_warning(&mut self, scene: &mut Scene, text: &str) {
        assert!(scene.plan.is_harsh, "a gap within the default limits");
        self.warned += text.split(' ').next().unwrap().parse::<u64>().unwrap();
        let reported = scene.reported.get(&scene.session_of(self.client).unwrap());
        assert!(reported >= Some(&self.warned), "the host was not told");
        scene.count("gap");
    }

    fn receive_question(&mut self, scene: &mut Scene, question: &Value) {
        let number = self.own(&question["params"]["_meta"]["job"]);
        let job = &mut scene.jobs[number];
        assert!(job.asks && !job.was_asked, "asked twice");
        job.was_asked = true;
        let answer = |result| {
            Purpose::Tell(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }))
        };
        if scene.rng.u8(..8) == 0 {
            job.is_disowned = true;
        } else {
            for _ in 0..scene.rng.u8(1..3) {
                let due = scene.now + scene.plan.delay(&mut scene.rng);
                let answer = answer(json!({ "job": number }));
                scene.spawned.push(Task::new(self.client, answer, due));
            }
        }
        if scene.rng.u8(..4) == 0 {
            scene.send_a_stranger(self.client, answer(json!({ "job": "a stranger's" })));
        }
    }

    fn receive_answer(&mut self, scene: &mut Scene, number: usize, message: &Value) {
        let (may_fail, result) = (scene.may_fail(self.client), &message["result"]);
        let job = &mut scene.jobs[number];
        assert!(!job.is_answered, "answered twice");
        job.is_answered = true;
        if let Some(error) = message["error"]["message"].as_str() {
            // The answer to a question is itself a request, which the network may lose.
            let is_unanswered = job.was_asked && error.contains("question_timeout");
            return assert!(may_fail || is_unanswered, "{error}");
        }
        self.skip((job.sent - job.seen).into());
        job.seen = job.sent;
        if result["resultType"] == "input_required" {
            let purpose = Purpose::Call(vec![number], Some(result["requestState"].clone()));
            let due = scene.now + scene.plan.delay(&mut scene.rng);
            scene.spawned.push(Task::new(self.client, purpose, due));
            // The second round is another task's, and this one is done.
            self.purpose = Purpose::Call(Vec::new(), None);
            return job.is_answered = false;
        }
        assert_eq!(result["job"], number, "someone else's result");
        assert_eq!((job.seen, job.has_run[1]), (job.steps, job.asks));
        assert_eq!(result["pad"].as_str().unwrap().len(), job.size);
        let is_batch = matches!(&self.purpose, Purpose::Call(jobs, _) if jobs.len() > 1);
        for (what, holds) in [
            ("result", true),
            ("result after a question", job.asks),
            ("result after a resume", self.attempts > 1),
            ("result of a batch", is_batch),
        ] {
            if holds {
                scene.count(what);
            }
        }
    }

    fn receive_news(&mut self, scene: &mut Scene, method: &str, params: &Value) {
        let client = &mut scene.clients[self.client];
        if client.revision.is_stateless() {
            let tag = &params["_meta"]["io.modelcontextprotocol/subscriptionId"];
            assert_eq!(*tag, self.client, "someone else's subscription");
        }
        match method {
            "notifications/subscriptions/acknowledged" => {
                (client.is_subscribed, client.is_owed) = (true, [false; 2]);
            }
            "notifications/tools/list_changed" => client.is_owed[0] = false,
            "notifications/resources/updated" => {
                assert_eq!(params["uri"], format!("r://{}", self.client));
                client.is_owed[1] = false;
                scene.count("change");
            }
            "notifications/message" => {
                assert_eq!(params["data"]["client"], self.client, "someone else's note");
                let number = params["data"]["number"].as_u64().unwrap();
                if !client.has_forgone_notes {
                    assert!(number > client.notes_seen, "repeated or out of order");
                    self.skip(number - client.notes_seen - 1);
                    client.notes_seen = number;
                }
                scene.count("note");
            }
            other => panic!("unexpected {other}"),
        }
    }

    /// Notes that messages were passed over, of which the server must have warned.
    pub(crate) fn skip(&mut self, count: u64) {
        self.skipped += count;
        assert!(self.skipped <= self.warned, "lost without a warning");
    }

    /// The job that `number` names, which must be one of this task's.
    fn own(&self, number: &Value) -> usize {
        let number = number.as_u64().unwrap() as usize;
        let is_own = matches!(&self.purpose, Purpose::Call(jobs, _) if jobs.contains(&number));
        assert!(is_own, "a message of someone else's job {number}");
        number
    }
}
