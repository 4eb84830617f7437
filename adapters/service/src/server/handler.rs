use std::pin::Pin;

use mcp_sansio::router::Outcome;

use super::Context;

/// A handler that has been called and not yet run.
pub(super) type Job = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// An async function or closure that takes a [`Context`] and arguments `A`, and gives an `R`.
///
/// It is cloned for each call, so a closure can use what it captures across an `await`. Put state
/// in an `Arc` to share it.
///
/// It runs on a thread that serves other clients too, so it must not block: see [`blocking()`].
pub trait Handler<A, R>:
    FnOnce(Context, A) -> <Self as Handler<A, R>>::Future + Clone + Send + Sync + 'static
{
    /// What calling it gives.
    type Future: Future<Output = R> + Send + 'static;
}

impl<F, A, R, Fut> Handler<A, R> for F
where
    F: FnOnce(Context, A) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = R> + Send + 'static,
{
    type Future = Fut;
}

/// Makes a handler of a function that blocks or computes for long, by running it on a thread pool.
///
/// A thread cannot be stopped from outside, so such a function should look at
/// [`Context::is_cancelled`], or at the result of sending progress, now and then.
///
/// ```
/// # use mcp_sansio_service::api::{Context, Result, Server, blocking};
/// let server = Server::new("files", "1.0.0").tool(
///     ("count", "Counts the files here"),
///     blocking(|cx: Context, (): ()| -> Result<String> {
///         cx.progress(0).wait()?;
///         Ok(std::fs::read_dir(".")?.count().to_string())
///     }),
/// );
/// ```
pub fn blocking<A, R>(
    handler: impl FnOnce(Context, A) -> R + Clone + Send + Sync + 'static,
) -> impl Handler<A, R>
where
    A: Send + 'static,
    R: Send + 'static,
{
    move |cx: Context, arguments| async move { cx.unblock(move |cx| handler(cx, arguments)).await }
}

/// What the router stores for `handler`.
pub(super) fn erase<A, R>(
    handler: impl Handler<A, R>,
    finish: impl Fn(R) -> Outcome + Copy + Send + Sync + 'static,
) -> impl Fn(Context, A) -> Job {
    move |cx, arguments| {
        let running = handler.clone()(cx, arguments);
        Box::pin(async move { finish(running.await) })
    }
}
