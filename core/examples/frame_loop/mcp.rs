//! All of the MCP part. Handlers only turn calls into commands, so they need not hold the game.

use std::io::{ErrorKind::WouldBlock, Read, Write};
use std::net::{TcpListener, TcpStream};

use mcp_sansio::router::{IntoToolResult, Router};
use mcp_sansio::server::{Action, Config, Connection, Endpoint};
use mcp_sansio::{Instant, model::Progress};

use crate::game::{Command, Game, Status};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Walk {
    steps: u32,
}

/// Gives the function to call once a frame. It never blocks.
pub(crate) fn start(listener: TcpListener, seed: [u8; 32]) -> impl FnMut(Instant, &mut Game<'_>) {
    let walk = |_, Walk { steps }| Command::Walk { steps, taken: 0 };
    let router = Router::new()
        .tool(("look", "Shows the road"), |_, ()| Command::Look)
        .tool(("walk", "Moves the hero, one step a frame"), walk);
    let mut endpoint = Endpoint::new(Config::new("game", "1.0.0"), seed);
    endpoint.set_capabilities(router.capabilities());
    let (mut clients, mut calls) = (Vec::new(), Vec::new());

    move |now, game| {
        endpoint.handle_timeout(now);
        while let Ok((socket, peer)) = listener.accept() {
            if let (Ok(()), Ok(())) = (socket.set_nonblocking(true), socket.set_nodelay(true)) {
                clients.push((socket, Connection::new(endpoint.gate(), now, Some(peer))));
            }
        }
        clients.retain_mut(|(socket, http)| {
            if !transfer(now, &mut endpoint, socket, http) {
                http.close(now, &mut endpoint);
            }
            !http.is_closed()
        });
        while let Some(action) = endpoint.poll_action() {
            match action {
                Action::Dispatch(call) => match router.dispatch(call.clone()) {
                    Ok(command) => calls.push((call, command)),
                    Err(reply) => endpoint.finish(now, reply),
                },
                Action::Cancel(id) => calls.retain(|(call, _)| call.id() != id),
                _ => {}
            }
        }
        for (call, command) in &mut calls {
            match game.advance(command) {
                // The game does not wait for a slow client, who gets a later report instead.
                Status::Working { done, total } => {
                    _ = endpoint.notify(call.id(), &Progress::from(done).total(total).into());
                }
                Status::Finished(text) => {
                    endpoint.finish(now, router.reply(call, text.into_tool_result()));
                }
            }
        }
        calls.retain(|(call, _)| endpoint.is_running(call.id()));
    }
}

/// Says whether the socket still works.
fn transfer(now: Instant, mcp: &mut Endpoint, tcp: &mut TcpStream, http: &mut Connection) -> bool {
    let mut buffer = [0; 64 * 1024];
    match http.wants_input().then(|| tcp.read(&mut buffer)) {
        Some(Ok(0)) => http.handle_eof(now),
        Some(Ok(len)) => http.handle_input(now, mcp, &buffer[..len]),
        Some(Err(error)) if error.kind() != WouldBlock => return false,
        _ => {}
    }
    match tcp.write(http.poll_output(now, mcp)) {
        Ok(len) => http.handle_written(now, len),
        Err(error) => return error.kind() == WouldBlock,
    }
    true
}
