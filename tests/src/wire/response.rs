use std::io::BufRead;

use serde_json::Value;

/// An HTTP response.
#[derive(Clone, Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The fields, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The content. It is empty if only the head has been read.
    pub body: String,
}

/// The lines of an event stream up to a blank one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// Its own `id` field.
    pub id: Option<String>,
    /// Its `data` fields, joined. A comment has none.
    pub data: Option<String>,
}

impl Response {
    /// The first value of a header, by its name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(known, _)| known == name)?;
        Some(value)
    }

    /// Whether the body is an event stream.
    pub fn is_stream(&self) -> bool {
        self.header("content-type")
            .is_some_and(|kind| kind.starts_with("text/event-stream"))
    }

    /// The JSON-RPC messages in the body, whether it is one, a batch or a stream.
    #[track_caller]
    pub fn messages(&self) -> Vec<Value> {
        if self.is_stream() {
            let mut body = self.body.as_bytes();
            return std::iter::from_fn(|| Event::read(&mut body))
                .filter_map(|event| event.message())
                .collect();
        }
        match serde_json::from_str(&self.body) {
            Ok(Value::Array(batch)) => batch,
            Ok(message) => vec![message],
            Err(error) => panic!("{error}: {self:?}"),
        }
    }

    /// The last message.
    #[track_caller]
    pub fn answer(&self) -> Value {
        let Some(answer) = self.messages().pop() else {
            panic!("no message in {self:?}");
        };
        answer
    }

    /// The text with which a tool answered.
    #[track_caller]
    pub fn tool_text(&self) -> String {
        assert_eq!(self.status, 200, "{self:?}");
        tool_text(&self.answer()).into()
    }

    /// Checks that this has the status, and that its body names the cause.
    #[track_caller]
    pub fn assert_refusal(&self, status: u16, cause: &str) {
        assert!(
            self.status == status && self.body.contains(cause),
            "expected {status} naming {cause:?}, got {self:?}"
        );
    }
}

/// The text in a tool's successful answer.
#[track_caller]
pub fn tool_text(answer: &Value) -> &str {
    let result = &answer["result"];
    match result["content"][0]["text"].as_str() {
        Some(text) if result["isError"] != true => text,
        _ => panic!("not a tool's text: {answer}"),
    }
}

impl Event {
    /// The JSON-RPC message, unless this is a comment or a priming event.
    pub fn message(&self) -> Option<Value> {
        let data = self.data.as_ref().filter(|data| !data.is_empty())?;
        Some(serde_json::from_str(data).expect("an event holds JSON"))
    }

    pub(super) fn read(body: &mut impl BufRead) -> Option<Self> {
        let mut event = None::<Self>;
        for line in body.lines() {
            let line = line.expect("the stream goes on or ends properly");
            if line.is_empty() {
                return Some(event.unwrap_or_default());
            }
            let event = event.get_or_insert_default();
            let (name, value) = line.split_once(':').unwrap_or((&line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match (name, &mut event.data) {
                ("id", _) => event.id = Some(value.into()),
                ("data", Some(data)) => data.extend(["\n", value]),
                ("data", data) => *data = Some(value.into()),
                _ => {}
            }
        }
        assert!(event.is_none(), "the stream ended within {event:?}");
        None
    }
}
