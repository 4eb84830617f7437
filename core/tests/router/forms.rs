//! Forms: the schemas that types give, and the checks on what comes back.

use mcp_sansio::model::Revision;
use mcp_sansio::router::Form;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::asking::asking;
use crate::peer::{Peer, error, failure, text};

#[derive(Deserialize, Serialize, JsonSchema)]
enum Size {
    /// Small
    S,
    L,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Extra {
    Milk,
    Sugar,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Order {
    #[schemars(range(min = 1, max = 9))]
    cups: u8,
    /// Whose
    #[schemars(email, length(max = 5))]
    to: Option<String>,
    size: Option<Size>,
    #[serde(default)]
    extras: Vec<Extra>,
}

/// The schema that was sent, and the response after answering with `content`.
fn fill<T: DeserializeOwned + Serialize + 'static>(
    form: fn() -> Form<T>,
    revision: Revision,
    content: Value,
) -> (Value, Value) {
    let router = asking(move |journal| Ok(json!(journal.ask("q", form())?.accepted()).to_string()));
    let mut schema = Value::Null;
    let response = Peer::new(router, revision).converse("t", |request| {
        schema = request["params"]["requestedSchema"].clone();
        json!({ "action": "accept", "content": content })
    });
    (schema, response)
}

fn order() -> Form<Order> {
    Form::new("Your order?")
}

#[test]
fn a_struct_gives_a_flat_schema() {
    let (schema, response) = fill(
        order,
        Revision::LATEST,
        json!({ "cups": 2.0, "to": null, "size": "S", "extras": ["Milk"] }),
    );
    let sizes = json!([{ "const": "L", "title": "L" }, { "const": "S", "title": "Small" }]);
    let expected = json!({
        "type": "object",
        "properties": {
            "cups": { "type": "integer", "minimum": 1, "maximum": 9 },
            "to": { "type": "string", "format": "email", "maxLength": 5, "description": "Whose" },
            "size": { "type": "string", "oneOf": sizes },
            "extras": {
                "type": "array",
                "default": [],
                "items": { "type": "string", "enum": ["Milk", "Sugar"] },
            },
        },
        "required": ["cups"],
    });
    assert_eq!(schema, expected);
    let order = json!({ "cups": 2, "to": null, "size": "S", "extras": ["Milk"] });
    assert_eq!(text(&response).parse::<Value>().unwrap(), order);
}

#[test]
fn the_first_revision_with_forms_gets_choices_that_it_can_show() {
    let (schema, response) = fill(
        order,
        Revision::V2025_06_18,
        json!({ "cups": 1, "extras": "Sugar, Milk" }),
    );
    assert_eq!(
        schema["properties"]["size"],
        json!({ "type": "string", "enum": ["L", "S"], "enumNames": ["L", "Small"] })
    );
    assert_eq!(schema["properties"]["extras"]["type"], "string");
    assert!(text(&response).contains(r#"["Sugar","Milk"]"#));
}

#[test]
fn an_answer_is_held_to_the_schema() {
    for (content, field) in [
        (json!({}), "`cups`"),
        (json!({ "cups": 0 }), "`cups`"),
        (json!({ "cups": 10 }), "`cups`"),
        (json!({ "cups": 1.5 }), "`cups`"),
        (json!({ "cups": 1, "to": "a@b.cd" }), "`to`"),
        (json!({ "cups": 1, "size": "M" }), "`size`"),
        (json!({ "cups": 1, "extras": ["Salt"] }), "`extras`"),
        (json!(7), "`content`"),
    ] {
        let (_, response) = fill(order, Revision::LATEST, content);
        assert!(error(&response, -32602).contains(field), "{response}");
    }
}

#[test]
fn a_hand_written_schema_is_sent_as_it_is_and_enforced() {
    fn schema() -> Value {
        let items = json!({ "anyOf": [{ "const": "a", "title": "A" }] });
        json!({ "type": "object", "properties": { "many": { "type": "array", "items": items } } })
    }
    let form = || -> Form { Form::with_schema("Pick", schema()) };
    let (sent, response) = fill(
        form,
        Revision::V2025_11_25,
        json!({ "many": ["a"], "unasked": 1 }),
    );
    assert_eq!((sent, text(&response)), (schema(), r#"{"many":["a"]}"#));
    error(
        &fill(form, Revision::V2025_11_25, json!({ "many": ["b"] })).1,
        -32602,
    );
}

#[test]
fn a_type_that_forms_cannot_express_is_an_error() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Outer {
        order: Order,
    }
    let (sent, response) = fill(|| Form::<Outer>::new(""), Revision::LATEST, json!({}));
    assert!(sent.is_null() && failure(&response).contains("`order`"));
    assert!(
        failure(&fill(|| Form::<bool>::new(""), Revision::LATEST, json!({})).1).contains("struct")
    );
}
