//! A strict authorization server, which issues JWTs over HTTPS.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use mcp_sansio_tests::credentials::{Certificates, Issuer, SigningKey, Visit, unix_time};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

pub(crate) const METADATA: &str = "/.well-known/oauth-authorization-server";
/// The id and secret of a program with no user.
pub(crate) const ROBOT: (&str, &str) = ("robot", "robot-secret");

type Form = HashMap<String, String>;

pub(crate) struct Provider {
    pub(crate) site: Issuer,
    books: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub(crate) struct Books {
    /// The scope of each sign-in.
    pub(crate) sign_ins: Vec<String>,
    pub(crate) refreshes: usize,
    /// Each client's redirect URI.
    pub(crate) clients: HashMap<String, String>,
    /// Codes and refresh tokens, each good once, and the sign-in that they stem from.
    pub(crate) grants: HashMap<String, Form>,
    /// The access tokens that have been issued and not revoked.
    pub(crate) live: Vec<String>,
    pub(crate) is_down: bool,
    /// Whether a refresh token stays good, and is not sent again.
    pub(crate) never_rotates: bool,
    /// What is granted, whatever is asked for.
    pub(crate) only_scope: Option<&'static str>,
    serial: usize,
}

impl Provider {
    pub(crate) fn start(certificates: &Certificates) -> Self {
        let key = SigningKey::generate(Some("key"));
        let provider = Self {
            site: Issuer::start(&key, Some(certificates)),
            books: Arc::default(),
        };
        provider.describe(|_| {});
        let books = provider.books.clone();
        provider.site.handle("/register", move |visit| {
            let mut books = books.lock().unwrap();
            let client: Value = serde_json::from_slice(&visit.body).unwrap();
            let (id, uri) = (books.name("client"), client["redirect_uris"][0].as_str());
            books.clients.insert(id.clone(), uri.unwrap().into());
            respond(201, &json!({ "client_id": id }))
        });
        let (books, issuer) = (provider.books.clone(), provider.site.url.clone());
        provider.site.handle("/token", move |visit| {
            match books.lock().unwrap().issue(visit, &issuer, &key) {
                Ok(tokens) => respond(200, &tokens),
                Err("down") => respond(503, &json!({ "error": "down" })),
                Err(error) => respond(400, &json!({ "error": error })),
            }
        });
        provider
    }

    /// Publishes its metadata, with a change.
    pub(crate) fn describe(&self, change: impl FnOnce(&mut Value)) {
        let url = &self.site.url;
        let mut metadata = json!({
            "issuer": url,
            "jwks_uri": format!("{url}{}", Issuer::KEYS),
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "registration_endpoint": format!("{url}/register"),
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
        });
        change(&mut metadata);
        self.site.serve(METADATA, &metadata);
    }

    pub(crate) fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    /// The user agrees. Gives the redirect, which there is none of for an unknown client.
    pub(crate) fn approve(&self, page: &str) -> Option<Url> {
        let query = page.strip_prefix(&format!("{}/authorize?", self.site.url));
        let (request, mut books) = (form(query.unwrap().as_bytes()), self.books());
        assert_eq!(
            books.clients.get(&request["client_id"])?,
            &request["redirect_uri"]
        );
        let code = books.name("code");
        let parameters = [
            ("code", &code),
            ("state", &request["state"]),
            ("iss", &self.site.url),
        ];
        let redirect = Url::parse_with_params(&request["redirect_uri"], parameters).unwrap();
        books.sign_ins.push(request["scope"].clone());
        books.grants.insert(code, request);
        Some(redirect)
    }
}

impl Books {
    fn name(&mut self, kind: &str) -> String {
        self.serial += 1;
        format!("{kind}-{}", self.serial)
    }

    fn issue(
        &mut self,
        visit: &Visit,
        issuer: &str,
        key: &SigningKey,
    ) -> Result<Value, &'static str> {
        let request = form(&visit.body);
        let (user, grant) = match request["grant_type"].as_str() {
            _ if self.is_down => return Err("down"),
            "client_credentials" => {
                let basic = BASE64_STANDARD.encode(format!("{}:{}", ROBOT.0, ROBOT.1));
                if visit.authorization != Some(format!("Basic {basic}")) {
                    return Err("invalid_client");
                }
                (ROBOT.0, request.clone())
            }
            _ => ("alice", self.redeem(&request)?),
        };
        let token = key.sign(&json!({
            "iss": issuer,
            "sub": user,
            "aud": request["resource"],
            "exp": unix_time() + 3600,
            "jti": self.name("token"),
            "scope": self.only_scope.unwrap_or(&grant["scope"]),
        }));
        self.live.push(token.clone());
        let mut tokens =
            json!({"access_token": token, "token_type": "bearer", "expires_in": "3600"});
        if let Some(same) = request.get("refresh_token").filter(|_| self.never_rotates) {
            self.grants.insert(same.clone(), grant);
        } else if user != ROBOT.0 {
            let next = self.name("refresh");
            tokens["refresh_token"] = json!(next);
            self.grants.insert(next, grant);
        }
        Ok(tokens)
    }

    fn redeem(&mut self, request: &Form) -> Result<Form, &'static str> {
        self.clients
            .get(&request["client_id"])
            .ok_or("invalid_client")?;
        let name = request.get("code").or(request.get("refresh_token"));
        let grant = self.grants.remove(name.unwrap()).ok_or("invalid_grant")?;
        assert_eq!(grant["client_id"], request["client_id"]);
        assert_eq!(grant["resource"], request["resource"]);
        if request["grant_type"] == "refresh_token" {
            self.refreshes += 1;
        } else {
            let challenge =
                BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&request["code_verifier"]));
            assert_eq!(grant["code_challenge"], challenge);
            assert_eq!(grant["redirect_uri"], request["redirect_uri"]);
        }
        Ok(grant)
    }
}

fn form(bytes: &[u8]) -> Form {
    form_urlencoded::parse(bytes).into_owned().collect()
}

fn respond(status: u16, body: &Value) -> String {
    format!("HTTP/1.1 {status} \r\ncontent-type: application/json\r\n\r\n{body}")
}
