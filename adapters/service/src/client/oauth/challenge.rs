//! What a server's `WWW-Authenticate` asks for (RFC 6750, RFC 9728).

use std::collections::HashMap;

use mcp_sansio::client::Challenge;

use super::Result;
use super::scopes::Scopes;

#[derive(Debug, PartialEq)]
pub(super) struct Demand {
    pub(super) metadata_url: Option<String>,
    pub(super) scopes: Scopes,
    /// The token was good but too narrow, so refreshing it would not help.
    pub(super) is_step_up: bool,
}

impl Demand {
    /// Fails for a refusal that no token would mend.
    pub(super) fn read(challenge: &Challenge) -> Result<Self> {
        let mut parameters = bearer_parameters(&challenge.www_authenticate);
        let is_step_up = match parameters.get("error") {
            Some(error) => error == "insufficient_scope",
            None => challenge.status == 403 && parameters.contains_key("scope"),
        };
        if challenge.status == 403 && !is_step_up {
            return Err("the server forbids this, and names no scope that would allow it".into());
        }
        Ok(Self {
            metadata_url: parameters.remove("resource_metadata"),
            scopes: Scopes::parse(&parameters.remove("scope").unwrap_or_default()),
            is_step_up,
        })
    }
}

/// More forgiving than RFC 9110, because servers leave out commas, and the quotes around URLs.
fn bearer_parameters(mut rest: &str) -> HashMap<String, String> {
    let (mut parameters, mut is_bearer) = (HashMap::new(), false);
    while !rest.is_empty() {
        let (name, after) =
            split_before(rest.trim_start_matches(SEPARATORS), &[' ', '\t', ',', '=']);
        let Some(after) = after.trim_start().strip_prefix('=') else {
            (is_bearer, rest) = (name.eq_ignore_ascii_case("bearer"), after);
            continue;
        };
        let value;
        (value, rest) = read_value(after.trim_start());
        if is_bearer {
            parameters.entry(name.to_ascii_lowercase()).or_insert(value);
        }
    }
    parameters
}

const SEPARATORS: [char; 3] = [' ', '\t', ','];

fn read_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = split_before(text, &SEPARATORS);
        return (value.into(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next() {
            Some('"') | None => return (value, characters.as_str()),
            Some('\\') => value.extend(characters.next()),
            Some(other) => value.push(other),
        }
    }
}

fn split_before<'a>(text: &'a str, ends: &[char]) -> (&'a str, &'a str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_parameters() {
        let expected = [("scope", "a b"), ("resource_metadata", "https://h/m?x=1")];
        let expected = HashMap::from(expected.map(|(name, value)| (name.into(), value.into())));
        for header in [
            r#"Bearer scope="a b", resource_metadata="https://h/m?x=1""#,
            r#"bearer  Scope = "a b",,resource_metadata=https://h/m?x=1"#,
            r#"Bearer scope="\a b" resource_metadata="https://h/m?x=1"#,
            r#"Negotiate YQ==, Bearer scope="a b", Bearer resource_metadata="https://h/m?x=1""#,
            r#"Basic realm="\", Bearer scope=c", Bearer scope="a b", resource_metadata="https://h/m?x=1", DPoP algs=ES256"#,
        ] {
            assert_eq!(bearer_parameters(header), expected, "{header}");
        }
        for header in ["", "Bearer", " ,", "=", "Basic scope=a", "\"é\\"] {
            assert_eq!(bearer_parameters(header), HashMap::new(), "{header}");
        }
    }
}
