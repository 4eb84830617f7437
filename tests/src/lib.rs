//! What the fixture programs and the test suites share.

pub mod credentials;
pub mod fixture;
pub mod runtime;
pub mod wire;

#[cfg(doctest)]
#[doc = include_str!("../../docs/server.md")]
struct ServerGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/client.md")]
struct ClientGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/security.md")]
struct SecurityGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/scaling.md")]
struct ScalingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/oauth.md")]
struct OAuthGuide;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
