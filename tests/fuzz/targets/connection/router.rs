//! One of each kind of thing that a router serves.

use mcp_sansio::model::Reference;
use mcp_sansio::router::{
    Form, IntoCompletion, IntoPromptResult, IntoResourceResult, IntoToolResult, Journal, Outcome,
    Result, Roots, Router,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Deserialize, JsonSchema)]
struct Arguments {
    #[schemars(extend("x-mcp-header" = "Text"))]
    text: String,
    count: Option<u8>,
    list: Option<Vec<f64>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Topic {
    text: String,
    count: Option<u8>,
}

pub fn build() -> Router<Outcome> {
    let mut router = Router::new()
        .tool(("echo", "Echoes"), |_, Arguments { text, count, list }| {
            format!("{text} {count:?} {list:?}").into_tool_result()
        })
        .tool(("ask", "Asks"), |call, ()| {
            let mut journal = Journal::new(&call);
            let outcome = ask(&mut journal).into_tool_result();
            journal.finish(outcome)
        })
        .prompt(("echo", "Echoes"), |_, Topic { text, count }| {
            format!("{text} {count:?}").into_prompt_result()
        })
        .completion(Reference::prompt("echo"), |_, request| {
            vec![request.argument.value].into_completion()
        })
        .resource(("r://a", "a"), |_| vec![0, 255].into_resource_result())
        .resource_template(("r://t/{text}{?count}", "t"), |_, topic: Topic| {
            topic.text.into_resource_result()
        });
    router.set_page_size(1);
    let changes = json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
    router.advertise(&serde_json::from_value(changes).unwrap());
    router
}

fn ask(journal: &mut Journal) -> Result<String> {
    let roots = journal.ask("roots", Roots)?;
    let topic = journal.ask("topic", Form::<Topic>::new("About what?"))?;
    Ok(format!("{roots:?} {topic:?}"))
}
