//! `requestState`: a call's state, kept by a client that can neither read nor change it.
//!
//! Format 1 is unpadded base64url of `version (1) | nonce (24) | ciphertext`. The cipher is
//! XChaCha20-Poly1305, the associated data is the call's [`Binding`], and the plaintext is
//! `expiry (8, big-endian milliseconds since the host's origin) | state`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use sha2::{Digest, Sha256};

use super::message::Message;
use crate::Instant;
use crate::json::{self, Scanner, SyntaxError};
use crate::jsonrpc::Error;

const VERSION: u8 = 1;

/// A digest of who calls what with which arguments. State opens only for the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Binding([u8; 32]);

pub(super) fn seal(
    key: &[u8; 32],
    nonce: [u8; 24],
    binding: Binding,
    expiry: Instant,
    state: &[u8],
) -> String {
    let millis = expiry.since(Instant::ZERO).as_millis() as u64;
    let plaintext = [&millis.to_be_bytes(), state].concat();
    let ciphertext = XChaCha20Poly1305::new(key.into())
        .encrypt(
            &nonce.into(),
            Payload {
                msg: &plaintext,
                aad: &binding.0,
            },
        )
        .expect("state is far below the cipher's limit");
    URL_SAFE_NO_PAD.encode([&[VERSION], &nonce[..], &ciphertext].concat())
}

/// Gives the state, and when it expires.
pub(super) fn open(
    keys: &[[u8; 32]],
    binding: Binding,
    sealed: &str,
) -> Result<(Vec<u8>, Instant), Error> {
    let sealed = URL_SAFE_NO_PAD.decode(sealed).unwrap_or_default();
    if let Some(version) = sealed.first().filter(|version| **version != VERSION) {
        return Err(Error::invalid_params(format!(
            "requestState was altered, or is in format {version}, which this server cannot read"
        )));
    }
    let opened = || {
        let (nonce, msg) = sealed.get(1..)?.split_first_chunk::<24>()?;
        let decrypt = |key: &[u8; 32]| {
            XChaCha20Poly1305::new(key.into())
                .decrypt(
                    nonce.into(),
                    Payload {
                        msg,
                        aad: &binding.0,
                    },
                )
                .ok()
        };
        let plaintext = keys.iter().find_map(decrypt)?;
        let (millis, state) = plaintext.split_first_chunk()?;
        Some((
            state.to_vec(),
            Instant::ZERO + Duration::from_millis(u64::from_be_bytes(*millis)),
        ))
    };
    opened().ok_or_else(|| {
        Error::invalid_params(
            "requestState was altered, or belongs to another call, user or server",
        )
    })
}

impl Binding {
    pub(super) fn of(message: &Message) -> Self {
        let subject = message
            .source
            .principal
            .as_ref()
            .map(|principal| principal.subject.as_str());
        let arguments = message.part(message.layout.arguments).unwrap_or("{}");
        Self::of_parts([subject, Some(message.method()), message.name()], arguments)
    }

    fn of_parts(parts: [Option<&str>; 3], arguments: &str) -> Self {
        let mut hash = Sha256::new_with_prefix([VERSION]);
        for part in parts {
            absorb(
                &mut hash,
                u8::from(part.is_some()),
                part.unwrap_or_default().as_bytes(),
            );
        }
        absorb_value(&mut hash, &mut Scanner::new(arguments, u8::MAX))
            .expect("arguments were scanned before");
        Self(hash.finalize().into())
    }
}

/// Absorbs what a value means rather than how it is spelled, because clients serialize their
/// arguments anew for each round.
fn absorb_value(hash: &mut Sha256, scanner: &mut Scanner<'_>) -> Result<(), SyntaxError> {
    match scanner.peek() {
        Some(b'{') => {
            let mut members = Vec::<([u8; 32], usize, [u8; 32])>::new();
            scanner.object(|scanner, key| {
                let mut member = Sha256::new();
                absorb(&mut member, b':', key.as_bytes());
                absorb_value(&mut member, scanner)?;
                let key = Sha256::digest(key).into();
                members.push((key, members.len(), member.finalize().into()));
                Ok(())
            })?;
            // Members with the same key keep their order, because a decoder takes the last.
            members.sort_unstable();
            let members: Vec<_> = members.into_iter().map(|(.., member)| member).collect();
            absorb(hash, b'{', members.as_flattened());
        }
        Some(b'[') => {
            hash.update(b"[");
            scanner.array(|scanner| absorb_value(hash, scanner))?;
            hash.update(b"]");
        }
        _ => absorb_scalar(hash, &scanner.text()[scanner.value()?.range()]),
    }
    Ok(())
}

fn absorb_scalar(hash: &mut Sha256, raw: &str) {
    let float = json::float(raw);
    let whole = || {
        float
            .filter(|&float| float == float as i128 as f64)
            .map(|float| float as i128)
    };
    if let Some(text) = json::string(raw) {
        absorb(hash, b'"', text.as_bytes());
    } else if let Some(integer) = raw.parse().ok().or_else(whole) {
        absorb(hash, b'i', &i128::to_be_bytes(integer));
    } else if let Some(float) = float {
        absorb(hash, b'f', &float.to_be_bytes());
    } else {
        absorb(hash, b'=', raw.as_bytes());
    }
}

fn absorb(hash: &mut Sha256, tag: u8, bytes: &[u8]) {
    hash.update([tag]);
    hash.update((bytes.len() as u64).to_be_bytes());
    hash.update(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binding(arguments: &str) -> Binding {
        Binding::of_parts([None, Some("tools/call"), Some("buy")], arguments)
    }

    #[test]
    fn a_binding_follows_meaning_and_not_spelling() {
        let tidy = binding(r#"{"a":[1,"é"],"b":0.5}"#);
        assert_eq!(tidy, binding(r#"{ "b": 5e-1, "\u0061": [1.0, "\u00e9"] }"#));
        for other in [
            r#"{"a":["é",1],"b":0.5}"#,
            r#"{"a":["1","é"],"b":0.5}"#,
            r#"{"a":[[1],"é"],"b":0.5}"#,
            "{}",
        ] {
            assert_ne!(tidy, binding(other));
        }
    }

    #[test]
    fn the_order_of_a_repeated_key_counts_because_the_last_one_wins() {
        assert_ne!(binding(r#"{"n":1,"n":9}"#), binding(r#"{"n":9,"n":1}"#));
    }

    #[test]
    fn stored_format_1_opens_with_any_key_of_the_ring() {
        const SEALED: &str =
            "AQICAgICAgICAgICAgICAgICAgICAgICAsxmNu-qdxYt0xUA5Rew-Gb3ugCxUrZJMdABHH6J";
        let expiry = Instant::ZERO + Duration::from_secs(60);
        assert_eq!(
            seal(&[1; 32], [2; 24], binding(r#"{"n":1}"#), expiry, b"state"),
            SEALED
        );
        assert_eq!(
            open(&[[9; 32], [1; 32]], binding(r#"{"n":1}"#), SEALED),
            Ok((b"state".to_vec(), expiry))
        );
        assert!(open(&[[9; 32]], binding(r#"{"n":1}"#), SEALED).is_err());
        assert!(open(&[[1; 32]], binding(r#"{"n":2}"#), SEALED).is_err());
    }

    #[test]
    fn stored_format_1_keeps_its_digest_of_each_kind_of_value() {
        let arguments = r#"{"a":[1,-2.5,"é",true,null,{}],"b":{"c":1,"c":2},"d":1e400}"#;
        let parts = [Some("ann"), Some("tools/call"), Some("buy")];
        let Binding(digest) = Binding::of_parts(parts, arguments);
        assert_eq!(
            URL_SAFE_NO_PAD.encode(digest),
            "RQcV__kHI5kGH96K0PvwJ038NtomboTSlhptM2uXH3Q"
        );
    }

    #[test]
    fn a_later_format_is_named() {
        let sealed = URL_SAFE_NO_PAD.encode([2; 60]);
        let error = open(&[[1; 32]], binding("{}"), &sealed).unwrap_err();
        assert!(error.message.contains("format 2"), "{error}");
    }
}
